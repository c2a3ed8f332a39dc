"""Attention across bands in JAX, with its gradient.

Its sums are written out term by term, since they are too short for a library's matrix product.
"""

from typing import Any

import jax
import jax.numpy as jnp

Array = Any


def _scores(a: Array, b: Array) -> Array:
    """(heads, depth, bands, streams) twice, to (heads, a's bands, b's bands, streams)."""
    return sum(a[:, d, :, None] * b[:, d, None] for d in range(a.shape[1]))


def _weighted(weights: Array, values: Array) -> Array:
    """(heads, summed bands, bands, streams) and (heads, depth, summed bands, streams) to the latter's layout."""
    return sum(weights[:, None, j] * values[:, :, j, None] for j in range(weights.shape[1]))


def _attention(query: Array, key: Array) -> Array:
    scores = _scores(key, query)
    rows = [scores[:, j] for j in range(scores.shape[1])]
    highest = rows[0]
    for row in rows[1:]:
        highest = jnp.maximum(highest, row)
    powers = jnp.exp(scores - highest[:, None])
    total: Array = sum(powers[:, j] for j in range(len(rows)))
    return powers * (1 / total)[:, None]


@jax.custom_vjp
def attend(query: Array, key: Array, value: Array) -> Array:
    """Each argument and the result are (heads, depth, bands, streams)."""
    return _weighted(_attention(query, key), value)


def _attend_forward(query: Array, key: Array, value: Array) -> tuple[Array, tuple[Array, ...]]:
    attention = _attention(query, key)
    result = _weighted(attention, value)
    return result, (query, key, value, attention, result)


def _attend_backward(saved: tuple[Array, ...], gradient: Array) -> tuple[Array, Array, Array]:
    query, key, value, attention, result = saved
    mean: Array = sum(gradient[:, d] * result[:, d] for d in range(result.shape[1]))
    of_scores = attention * (_scores(value, gradient) - mean[:, None])
    of_value = _weighted(attention.swapaxes(1, 2), gradient)
    return _weighted(of_scores, key), _weighted(of_scores.swapaxes(1, 2), query), of_value


attend.defvjp(_attend_forward, _attend_backward)
