"""The errors for an operator that cannot be compiled. Each names the layer, the cause and the remedy."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.errors import InputError
from edgekit.graph.model import Operator
from edgekit.graph.tensor import Tensor


def refuse(op: Operator, cause: str, remedy: str = "Rewrite that layer") -> InputError:
    return InputError(f"{op.name} (layer {op.layer!r}) {cause}. {remedy}.")


def refuse_scales(op: Operator) -> InputError:
    cause = "has scales outside the range of TFLite Micro's arithmetic"
    return refuse(op, cause, "Calibrate on data that makes this layer active")


def checked_factor(op: Operator, real: float, max_shift: int = 30) -> Factor:
    """The factor for a ratio of the operator's scales, which must be below `2 ** max_shift`."""
    if not 0 <= real < 2.0**max_shift or Factor.of(real).shift > max_shift:
        raise refuse_scales(op)
    return Factor.of(real)


def require_shape(op: Operator, output: Tensor, shape: Iterable[int]) -> None:
    expected = tuple(map(int, shape))
    if output.shape != expected:
        raise refuse(op, f"gives shape {expected}, but the file says {output.shape}", "Export the model again")


@contextmanager
def refusing_misfits(op: Operator) -> Iterator[None]:
    """Shapes, axes and options that contradict each other make NumPy raise. Only a damaged file has them."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise refuse(op, f"has operands that do not fit ({error})", "Export the model again") from error


def require_equal_scales(op: Operator, data: Sequence[Tensor], output: Tensor) -> None:
    if any((tensor.scale, tensor.zero_point) != (output.scale, output.zero_point) for tensor in data):
        raise refuse(op, "changes the scale, which TFLite Micro cannot", "Give its inputs and output one range")
