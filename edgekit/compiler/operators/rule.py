"""The record that holds all that edgekit knows of one kind of operator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from edgekit.compiler.operators.builder import Builder
from edgekit.graph.model import Graph, Operator
from edgekit.graph.scales import Range
from edgekit.graph.tensor import Tensor

Value = Any
"""A TensorFlow tensor with one more leading axis than its `Tensor`, for the frames. A constant has one frame."""
Shapes = Sequence[tuple[int, ...]]

INTEGERS = ("int8", "int16")
ALL_TYPES = (*INTEGERS, "float32")


class Role(Enum):
    """What one input of an operator must be."""

    DATA = auto()
    """Values of the operator's own type, computed or constant."""
    CONSTANT = auto()
    """Weights, axes or sizes, which must be known when the model is compiled."""
    OPTIONAL_CONSTANT = auto()
    STATE = auto()
    """A variable tensor, which the operator updates in place."""


DATA, CONSTANT, OPTIONAL_CONSTANT, STATE = Role


class Scales(Enum):
    """How quantization chooses the range of an operator's output."""

    OWN = auto()
    """From the values that it takes during calibration."""
    OF_INPUT = auto()
    """It is the input's, because the operator only moves or picks stored values."""
    SHARED = auto()
    """One range serves the output and all of the inputs."""
    ZERO_TO_ONE = auto()
    """The runtimes demand this fixed range. The output is a probability or a gate."""
    MINUS_ONE_TO_ONE = auto()

    @property
    def is_fixed(self) -> bool:
        return self in (Scales.ZERO_TO_ONE, Scales.MINUS_ONE_TO_ONE)


@dataclass(frozen=True, kw_only=True)
class WeightLayout:
    """For an operator whose second input is its weights and whose third is its bias."""

    channel_axis: int
    """The axis of the weights that runs over the output channels."""
    im2col: Callable[[Operator, Value, Sequence[int]], Value]
    """From the input and the weights' shape, what each output position reads, as (positions, taps, channels)."""
    is_depthwise: bool = False
    one_scale_at_16x8: bool = False


@dataclass(frozen=True, kw_only=True)
class Micro:
    """What the TFLite Micro engine must know, for the reference kernels and CMSIS-NN's alike. Sizes are bounds."""

    resolver_name: str | None = None
    """What follows `Add` in the resolver's method, if it is not the operator's name in CamelCase."""
    has_few_options: bool = False
    """Whether the library keeps at most 48 bytes for the operator."""
    kept_bytes: Callable[[Operator, Sequence[Tensor], Tensor], int] = lambda op, inputs, output: 0
    """Further bytes of the arena that the kernel takes for good."""
    scratch_bytes: Callable[[Operator, Sequence[Tensor], Tensor], list[int]] = lambda op, inputs, output: []
    """An entry for each request of scratch memory. The first entry holds the sum of them all."""
    litert_agrees: bool = True
    """Whether LiteRT's reference kernel gives the same bytes at int8."""


@dataclass(frozen=True, kw_only=True)
class OperatorRule:
    name: str
    """The name of the builtin operator in LiteRT's schema."""

    # Checks.
    inputs: tuple[Role, ...] = (DATA,)
    repeats_input: bool = False
    """Whether it takes any number of inputs in the one role."""
    types: tuple[str, ...] = ALL_TYPES
    """The types in which TFLite Micro runs it, with the data and the output alike."""
    conversions: tuple[tuple[str, str], ...] = ()
    """Further pairs of a data type and an output type that differ."""
    max_axes: int = 6
    applies_activation: bool = False
    """Whether its fused activation is part of its own formula, and not a clamp of the output."""
    check: Callable[[Operator, Sequence[Tensor], Tensor], None] = lambda op, data, output: None
    """Raises for whatever else it cannot take."""

    # Quantization.
    evaluate: Callable[[Operator, Sequence[Value], Shapes], Value | list[Value]] | None
    """Its outputs in real arithmetic, before any fused activation, from its inputs and its outputs' shapes.

    The result is reshaped afterwards. It is None for an operator that edgekit does not quantize.
    """
    scales: Scales = Scales.OWN
    adjust_range: Callable[[Graph, Operator, Mapping[int, Range], int], Range | None] | None = None
    """A better range for the output, from the ranges by tensor index and the bits of an activation."""
    quantizes_as: str | None = None
    """An operator with the same rule, for one that the quantizer library does not know."""
    weights: WeightLayout | None = None
    int8_input: int | None = None
    """The position of a constant input that stays int8 at 16x8, for an operator without `weights`."""

    # Compilation.
    lower: Callable[[Builder, Operator], None]
    """Adds the kernel calls that compute it."""
    on_int8: Callable[[Operator, Sequence[Tensor], Tensor, Sequence[np.ndarray]], np.ndarray] | None = None
    """For an element-wise operator: the stored outputs for these stored inputs. With it, it can become a table."""
    rearrange: Callable[[Operator, Sequence[Any], Shapes], list[np.ndarray]] | None = None
    """For an operator that only moves elements: its outputs in NumPy, with which constants are folded."""
    is_costly: bool = False
    """Whether the estimate of a model's cost counts its outputs."""
    is_internal: bool = False
    """Whether only a pass of the compiler makes it. No file may hold it."""

    micro: Micro = Micro()
