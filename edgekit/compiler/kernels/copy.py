"""The kernels that only move or set bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgekit.compiler.ir.layers import Call
from edgekit.compiler.ir.records import Int16, Int32, Pointer, Record, RecordArray
from edgekit.compiler.ir.views import View, loops


class Loop(Record, c_type="ek_loop"):
    count: Int32
    from_step: Int32
    to_step: Int32


class CopyLayer(Record, c_type="ek_copy_layer"):
    loops: RecordArray[Loop]
    depth: Int16
    size: Int16


def bind_copy(inputs: Sequence[View], output: View) -> Call | None:
    nest = loops(inputs[0], output)
    if nest is None:
        return None
    if nest == [(output.index.size, output.itemsize, output.itemsize)]:
        return Call("ek_copy_run", (output.index.size * output.itemsize, inputs[0], output))
    if len(nest) == 1:
        nest.append((1, 0, 0))  # The kernel needs at least two loops.
    records = [Loop(count=count, from_step=from_step, to_step=to_step) for count, from_step, to_step in nest]
    layer = CopyLayer(loops=RecordArray("loops", records), depth=len(records), size=output.itemsize)
    return Call("ek_copy", (Pointer(layer), inputs[0], output))


@dataclass(frozen=True)
class Fill:
    """Binds the kernel that sets evenly spaced runs of bytes."""

    byte: int

    def __call__(self, inputs: Sequence[View], output: View) -> Call | None:
        nest = loops(output) or []
        run = nest.pop(0)[0] if nest and nest[0][1] == output.itemsize else 1
        lines, step = nest[0] if nest else (1, 0)
        if len(nest) > 1 or run * lines != output.index.size:
            return None
        return Call("ek_fill", (self.byte, run * output.itemsize, lines, step, output))
