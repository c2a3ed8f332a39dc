"""Properties of the fixed-point helpers, the views and the memory plan."""

import itertools
import math
from fractions import Fraction

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.compiler.ir import fixedpoint as fx
from edgekit.compiler.ir.views import loops, new_buffer
from edgekit.compiler.passes.placement import Block, place

HALF = Fraction(1, 2)
reals = st.floats(2**-30, 0.99)
many = settings(max_examples=200)


@many
@given(reals)
def test_a_factor_is_the_nearest_normalized_one(real):
    multiplier, shift = fx.Factor.of(real).members().values()
    assert 2**30 <= multiplier < 2**31
    assert abs(multiplier - Fraction(real) * Fraction(2) ** (31 - shift)) <= HALF


@many
@given(st.integers(-(2**31), 2**31 - 1), reals)
def test_scale_rounds_up_and_then_away_from_zero(x, real):
    factor = fx.Factor.of(real)
    first = math.floor(Fraction(x * factor.multiplier, 2**31) + HALF)
    assert fx.scale(x, factor) == math.copysign(math.floor(Fraction(abs(first), 2**-factor.shift) + HALF), first)


@many
@given(st.integers(-(2**46), 2**46), reals)
def test_scale_rounding_once_rounds_halves_up(x, real):
    factor = fx.Factor.of(real).to_15_bits()
    assert fx.scale_rounding_once(x, factor) == math.floor(
        Fraction(x * factor.multiplier, 2 ** (31 - factor.shift)) + HALF
    )


@many
@given(st.integers(-(2**31) + 1, 2**31 - 1))
def test_the_fixed_point_curves_follow_the_real_ones(x):
    fixed, real = np.array(x), x / 2**27
    assert abs(fx.exp_negative(-abs(fixed), 4) / 2**31 - math.exp(-abs(real))) < 1e-6
    assert abs(fx.logistic(fixed) / 2**31 - 1 / (1 + math.exp(-real))) < 1e-6
    assert abs(fx.tanh(fixed) / 2**31 - math.tanh(real)) < 1e-6


@many
@given(st.data(), st.lists(st.integers(1, 5), min_size=1, max_size=5))
def test_loops_walk_any_slice_of_a_transpose(data, shape):
    whole = new_buffer(np.dtype(np.int16), shape)
    key = tuple(slice(data.draw(st.integers(0, n - 1)), None, data.draw(st.sampled_from([1, 2, -1]))) for n in shape)
    view = whole.at(whole.index[key].transpose(data.draw(st.permutations(range(len(shape))))))
    ranges = [[k * step for k in range(count)] for count, step in reversed(loops(view))]
    assert [view.start + sum(moves) for moves in itertools.product(*ranges)] == (2 * view.index).ravel().tolist()


blocks = st.builds(lambda n, first, span: Block(16 * n, first, first + span), *(st.integers(0, n) for n in (20, 9, 4)))


@settings(max_examples=60)
@given(st.data(), st.lists(blocks, max_size=14))
def test_blocks_needed_together_overlap_only_as_far_as_allowed(data, chosen):
    pairs = list(itertools.permutations(range(len(chosen)), 2))
    handovers = [(a, b) for a, b in pairs if chosen[a].first < chosen[a].last == chosen[b].first]
    overlaps = {pair: data.draw(st.integers(-200, 200)) for pair in handovers if data.draw(st.booleans())}
    offsets = place(chosen, overlaps)
    assert all(offset >= 0 and offset % 16 == 0 for offset in offsets)
    for a, b in pairs:
        together = chosen[a].first <= chosen[b].last and chosen[b].first <= chosen[a].last
        shared = min(offsets[a] + chosen[a].size, offsets[b] + chosen[b].size) > max(offsets[a], offsets[b])
        if together and shared:
            source, result = (a, b) if (a, b) in overlaps else (b, a)
            assert offsets[result] - offsets[source] <= overlaps[source, result]
