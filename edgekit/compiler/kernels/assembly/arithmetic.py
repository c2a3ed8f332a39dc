"""The formulas of the integer element-wise operators. Each computes what its portable kernel does."""

from collections.abc import Sequence

from edgekit.compiler.ir.fixedpoint import Factor
from edgekit.compiler.ir.layers import Extension
from edgekit.compiler.ir.records import Array
from edgekit.compiler.kernels.assembly.dsp import requantize as dsp_requantize
from edgekit.compiler.kernels.assembly.formula import Formula

Clamp = tuple[int, int]


class Steps:
    """Collects the steps of a formula and the constants that they name, for either instruction set."""

    def __init__(self, extension: Extension, size: int, input_size: int | None = None) -> None:
        """The sizes are the bytes of an element of the output, and of the inputs if that differs."""
        self._sizes = input_size or size, size
        self.is_helium, self.size = extension == "EK_HELIUM", size
        self.lines: list[str] = []
        self.scalars: dict[str, int] = {}
        self.vectors: dict[str, int] = {}

    def add(self, *lines: str, **scalars: int) -> None:
        self.lines += lines
        self.scalars |= scalars

    def scale(self, x: str, factor: Factor, name: str = "", addend: str = "") -> None:
        """Scales by a factor below 1, with two roundings. With DSP instructions, it also adds a register."""
        multiplier, shift = f"{name}multiplier", f"{name}shift"
        if self.is_helium:
            self.add(f"vqrdmulh.s32 {x}, {x}, {multiplier}", **{multiplier: factor.multiplier})
            if factor.shift < 0:
                # Taking 1 from a negative value makes the shift round its halves away from zero.
                self.add(f"vqdmlah.s32 {x}, {x}, one", f"vrshl.s32 {x}, {shift}", one=1, **{shift: factor.shift})
            return
        # dsp/requantize.py explains these two multipliers.
        self.add(f"smmlar {x}, {x}, {multiplier}, {x}", **{multiplier: 2 * factor.multiplier})
        if factor.shift < 0:
            self.add(f"add {x}, {x}, {x}, asr #31", f"smmlsr {x}, {x}, {shift}, {addend}")
            self.add(**{shift: -(1 << 32 + factor.shift)})

    def limit(self, x: str, clamp: Clamp, bits: int = 32) -> None:
        """Clamps a value, or lanes of so many bits."""
        if clamp == (-(2 ** (8 * self.size - 1)), 2 ** (8 * self.size - 1) - 1):
            if not self.is_helium:
                self.add(f"ssat {x}, #{8 * self.size}, {x}")
            elif bits == 16 * self.size:
                self.add(f"vqmovnb.s{bits} {x}, {x}")
            elif bits > 8 * self.size:
                self.add(f"vqshl.s32 {x}, {x}, #24", f"vshr.s32 {x}, {x}, #24")
        elif self.is_helium:
            self.add(f"vmax.s{bits} {x}, {x}, low", f"vmin.s{bits} {x}, {x}, high")
            repeat = 1 if bits == 32 else 0x10001
            self.vectors |= {"low": clamp[0] % 2**bits * repeat, "high": clamp[1] % 2**bits * repeat}
        else:
            self.add(*dsp_requantize.clamp(x), low=clamp[0], high=clamp[1])

    def requantize(self, x: str, factor: Factor, zero_point: int, clamp: Clamp) -> None:
        """Scales, adds the zero point, and clamps."""
        self.scale(x, factor, addend="zero_point")
        if not self.is_helium and factor.shift < 0:
            self.add(zero_point=zero_point)
        elif zero_point:
            self.add(f"{'vadd.i32' if self.is_helium else 'add'} {x}, {x}, zero_point", zero_point=zero_point)
        self.limit(x, clamp)

    def formula(self, name: str, variables: Sequence[str], lanes: int = 4, table: Array | None = None) -> Formula:
        return Formula(name, self._sizes, tuple(self.lines), tuple(variables), lanes, self.scalars, self.vectors, table)


def linear(extension: Extension, *, a_factor: int, b_factor: int, offset: int, shift: int) -> Formula:
    """See linear_s8.h."""
    steps = Steps(extension, 1)
    if steps.is_helium:
        steps.vectors["a_factor"] = a_factor
        steps.add("vmlas.s32 {a}, a_factor, offset", "vmla.s32 {a}, {b}, b_factor", offset=offset, b_factor=b_factor)
        steps.add("vqshl.s32 {a}, up", "vshr.s32 {a}, {a}, #24", up=24 - shift)
    else:
        steps.add("mla {a}, {a}, a_factor, offset", a_factor=a_factor, offset=offset)
        steps.add("mla {a}, {b}, b_factor, {a}", f"ssat {{a}}, #8, {{a}}, asr #{shift}", b_factor=b_factor)
    return steps.formula("linear", "ab")


def add(
    extension: Extension,
    *,
    size: int,
    a_factor: Factor,
    signs: tuple[int, int],
    offsets: tuple[int, int],
    factor: Factor,
    zero_point: int,
    clamp: Clamp,
) -> Formula | None:
    """See parts/add.h. Rounding away from zero is symmetric, so the sign of a may come before its shift."""
    if factor.shift >= 0:
        return None
    steps, bits = Steps(extension, size), 20 if size == 1 else 15
    if steps.is_helium:
        steps.add(f"vshl.i32 {{a}}, {{a}}, #{bits}")
        if size == 1:
            steps.add("vadd.i32 {a}, {a}, a_offset")
        steps.scale("{a}", a_factor, "a_")
        steps.add(*["vneg.s32 {a}, {a}"] * (signs[0] < 0), "vmla.s32 {a}, {b}, b_up", b_up=signs[1] << bits - 1)
        if size == 1:
            steps.add("vadd.i32 {a}, {a}, b_offset", b_offset=offsets[1])
            steps.vectors["a_offset"] = offsets[0]
    else:
        a_offset, b_offset = ("a_offset", "b_offset") if size == 1 else ("zero_point", "zero_point")
        steps.add(f"add {{a}}, {a_offset}, {{a}}, lsl #{bits}", **{a_offset: offsets[0]})
        steps.add(
            f"{'add' if signs[1] > 0 else 'sub'} {{b}}, {b_offset}, {{b}}, lsl #{bits - 1}", **{b_offset: offsets[1]}
        )
        steps.scale("{a}", a_factor, "a_", addend="{b}")
        if signs[0] < 0:
            steps.lines.insert(-2, "rsb {a}, {a}, #0")
    steps.requantize("{a}", factor, zero_point, clamp)
    return steps.formula("add", "ab")


def multiply(
    extension: Extension, *, sizes: tuple[int, int], zero_points: tuple[int, int, int], factor: Factor, clamp: Clamp
) -> Formula | None:
    """See parts/mul.h. Helium loads eight lanes, and multiplies the even ones and the odd ones apart."""
    if factor.shift >= 0:
        return None
    input_size, size = sizes
    steps = Steps(extension, size, input_size)
    subtract = "vsub.i16" if steps.is_helium else "sub"
    if input_size == 1:
        steps.add(f"{subtract} {{a}}, {{a}}, a_zero_point", a_zero_point=zero_points[0])
        steps.add(f"{subtract} {{b}}, {{b}}, b_zero_point", b_zero_point=zero_points[1])
    if not steps.is_helium:
        steps.add("mul {a}, {a}, {b}")
        steps.requantize("{a}", factor, zero_points[2], clamp)
        return steps.formula("mul", "ab")
    steps.add("vmullt.s16 {odd}, {a}, {b}", "vmullb.s16 {a}, {a}, {b}")
    for x in ("{odd}", "{a}"):
        steps.scale(x, factor)
    steps.add("vqmovnb.s32 {a}, {a}", "vqmovnt.s32 {a}, {odd}")
    if size == 1:
        steps.add("vqadd.s16 {a}, {a}, zero_point", zero_point=zero_points[2])
    steps.limit("{a}", clamp, bits=16)
    return steps.formula("mul", ["a", "b", "odd"], lanes=8)


def rescale(extension: Extension, *, gain: int, factor: Factor, clamp: Clamp) -> Formula | None:
    """See rescale.h. This is for int16 on both sides, and one factor."""
    if not factor.multiplier:
        return None
    steps = Steps(extension, 2)
    steps.add(f"{'vmul.i32' if steps.is_helium else 'mul'} {{a}}, {{a}}, gain", gain=gain << max(factor.shift, 0))
    steps.requantize("{a}", factor, 0, clamp)
    return steps.formula("rescale", "a")


def saturating_add(extension: Extension, *, clamp: Clamp) -> Formula:
    """The sum of two int16 with one scale."""
    steps = Steps(extension, 2)
    steps.add("vqadd.s16 {a}, {a}, {b}" if steps.is_helium else "add {a}, {a}, {b}")
    steps.limit("{a}", clamp, bits=16)
    return steps.formula("sum", "ab", lanes=8)


def sigmoid(extension: Extension, *, name: str, curve: Array, gain: tuple[int, int], factor: Factor) -> Formula | None:
    """See parts/sigmoid.h. `name` is logistic, tanh or silu. `gain` is the input's multiplier and its right shift.

    Both sides of the curve meet where the scaled input is 0, so the sign of the input itself can choose between them.
    """
    if name == "silu" and factor.shift >= 0:
        return None
    steps, (multiplier, shift) = Steps(extension, 2), gain
    bits, dropped, limit = (8, 8, 255 << 8) if name == "tanh" else (9, 10, 254 << 9)
    if steps.is_helium:
        steps.add("vmul.i32 {y}, {a}, gain", "vrshl.s32 {y}, gain_shift", gain=multiplier, gain_shift=-shift)
        steps.add("vdup.32 {at}, limit", "vabs.s32 {y}, {y}", "vmin.s32 {y}, {y}, {at}", limit=limit)
        steps.add(f"vshr.u32 {{at}}, {{y}}, #{bits}", "vldrw.u32 {point}, [table, {at}, uxtw #2]")
        steps.add("vmla.s32 {y}, {at}, minus_step", "vmullb.u16 {y}, {y}, {point}", minus_step=-(1 << bits))
        steps.add("vshr.u32 {point}, {point}, #16", f"vshl.i32 {{point}}, {{point}}, #{bits}")
        steps.add("vadd.i32 {y}, {y}, {point}", f"vrshr.u32 {{y}}, {{y}}, #{dropped}", unit=2**15)
        if name == "tanh":
            steps.add("vsub.i32 {y}, {y}, unit", "vpt.s32 lt, {a}, zr\nvnegt.s32 {y}, {y}")
        else:
            steps.add("vptt.s32 lt, {a}, zr\nvnegt.s32 {y}, {y}\nvaddt.i32 {y}, {y}, unit")
    else:
        steps.add("mla {y}, {a}, gain, half", gain=multiplier, half=1 << shift >> 1)
        steps.add(f"asrs {{y}}, {{y}}, #{shift}" if shift else "cmp {y}, #0", "it mi", "rsbmi {y}, {y}, #0")
        steps.add(f"cmp {{y}}, #{limit}", "it gt", f"movgt {{y}}, #{limit}")
        steps.add(f"lsr {{at}}, {{y}}, #{bits}", "ldr {point}, [table, {at}, lsl #2]")
        steps.add(f"ubfx {{y}}, {{y}}, #0, #{bits}", "smulbb {y}, {y}, {point}")
        steps.add("lsr {point}, {point}, #16", f"add {{y}}, {{y}}, {{point}}, lsl #{bits}")
        steps.add(f"add {{y}}, {{y}}, #{1 << dropped - 1}", f"lsr {{y}}, {{y}}, #{dropped}", "cmp {a}, #0")
        steps.add("ite lt" if name == "tanh" else "it lt", "rsblt {y}, {y}, #32768")
        steps.add(*["subge {y}, {y}, #32768"] * (name == "tanh"))
    if name == "silu":
        steps.add(f"{'vmul.i32' if steps.is_helium else 'mul'} {{y}}, {{y}}, {{a}}")
        steps.requantize("{y}", factor, 0, (-(2**15), 2**15 - 1))
    return steps.formula(name, ["y", "a", "at", "point"], table=curve)
