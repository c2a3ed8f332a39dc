"""One `OperatorRule` for each kind of operator. Every module here lists its own in `RULES`, and is found by itself."""

import importlib
import pkgutil
from functools import cache

from edgekit.compiler.operators.rule import OperatorRule
from edgekit.graph.model import Operator


@cache
def all_rules() -> dict[str, OperatorRule]:
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return {rule.name: rule for module in modules for rule in getattr(module, "RULES", ())}


def rule_of(op: Operator) -> OperatorRule:
    return all_rules()[op.name]
