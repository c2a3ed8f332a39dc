"""TABLE, which the compiler makes of any int8 function of one tensor. Its option `table` has the 256 results."""

import numpy as np

from edgekit.compiler.ir.fixedpoint import INT8_VALUES
from edgekit.compiler.kernels.elementwise import Lookup
from edgekit.compiler.operators.builder import Builder
from edgekit.compiler.operators.rule import OperatorRule
from edgekit.graph.model import Operator


def _lower(builder: Builder, op: Operator) -> None:
    _, y = builder.operands(op, 1)
    source, table = builder.view(op.inputs[0]).reshape(*y.shape), op.options["table"]
    if np.array_equal(table, INT8_VALUES):
        builder.values[op.outputs[0]] = source
    else:
        builder.add("table", Lookup(table), [source], builder.result(op.outputs[0]))


RULES = (OperatorRule(name="TABLE", evaluate=None, lower=_lower, is_internal=True),)
