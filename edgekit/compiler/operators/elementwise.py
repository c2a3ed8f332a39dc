"""What the element-wise operators share when they are lowered."""

from collections.abc import Sequence

import numpy as np

from edgekit.compiler.ir.layers import Bind
from edgekit.compiler.ir.refusals import require_shape
from edgekit.compiler.ir.views import View
from edgekit.compiler.kernels.elementwise import Contiguous
from edgekit.compiler.operators.builder import Builder
from edgekit.graph.model import Operator

_SHORTEST_LINE = 16


def add_unary(builder: Builder, op: Operator, bind: Bind) -> None:
    x, y = builder.operands(op, 1)
    require_shape(op, y, x.shape)
    builder.add(op.name.lower(), bind, [builder.view(op.inputs[0])], builder.result(op.outputs[0]))


def lower_float_function(builder: Builder, op: Operator) -> None:
    """Calls `ek_<name>_f32`, which takes the option `alpha` whether it uses it or not."""
    count = builder.tensors[op.outputs[0]].size
    add_unary(builder, op, Contiguous(f"ek_{op.name.lower()}_f32", (float(op.options.get("alpha", 0)), count)))


def add_broadcasting(builder: Builder, op: Operator, bind: Bind, order: Sequence[int] = (0, 1)) -> None:
    """Add a layer for two inputs that broadcast. `order` lists the inputs that the kernel takes."""
    a, b, y = builder.operands(op, 2)
    require_shape(op, y, np.broadcast_shapes(a.shape, b.shape))
    views = [builder.strided(index) for index in op.inputs]
    inputs = [broadcast(builder, views[position], y.shape) for position in order]
    builder.add(op.name.lower(), bind, inputs, builder.result(op.outputs[0]))


def broadcast(builder: Builder, view: View, shape: tuple[int, ...]) -> View:
    """A small operand that repeats is written out to one line of a useful length, not to the whole shape."""
    whole = np.broadcast_to(view.index, shape)
    if view.index.size < whole.size:
        for length in range(max(view.index.size, _SHORTEST_LINE), min(whole.size, 8 * _SHORTEST_LINE)):
            if whole.size % length == 0 and ((lines := whole.reshape(-1, length)) == lines[0]).all():
                line = builder.contiguous(view.at(lines[0]))
                return line.at(np.broadcast_to(line.index, lines.shape).reshape(shape))
    return view.at(whole)
