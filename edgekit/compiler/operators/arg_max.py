"""ARG_MAX, with which a classifier gives the number of its class."""

from edgekit.compiler.ir.refusals import require_shape
from edgekit.compiler.kernels.elementwise import Contiguous
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.rule import CONSTANT, DATA, OperatorRule
from edgekit.graph.model import Operator


def _lower(builder: Builder, op: Operator) -> None:
    x, chosen, y = builder.operands(op, 2)
    assert chosen.data is not None
    axis = range(len(x.shape))[chosen.data.item()]
    others = [k for k in range(len(x.shape)) if k != axis]
    require_shape(op, y, [x.shape[k] for k in others])
    view = builder.strided(op.inputs[0])
    bind = Contiguous("ek_arg_max", (x.dtype.itemsize, y.size, x.shape[axis]), in_place=False)
    builder.add("arg_max", bind, [view.at(view.index.transpose([*others, axis]))], builder.result(op.outputs[0]))


RULES = (
    OperatorRule(
        name="ARG_MAX",
        inputs=(DATA, CONSTANT),
        types=(),
        conversions=(("int8", "int32"), ("float32", "int32")),
        evaluate=None,
        lower=_lower,
    ),
)
