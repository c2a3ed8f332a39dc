"""How far enhanced speech is from clean speech.

Every term is measured relative to the talker's level, so a quiet talker counts as much as a loud one.
A term modelled on PESQ would by itself remove weak speech with the noise, so two others hold the speech in place.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Array = Any

_FRAME_SECONDS = 0.032
_COMPRESSION = 0.3
_SYLLABLE_FRAMES = 12
_BARK_BANDS = 48
_LISTENING_POWER = 5e9
"""The power of speech at a comfortable level, in units of the threshold of hearing at 1 kHz."""
_DISTURBANCE_WEIGHT, _ENVELOPE_WEIGHT, _CUT_WEIGHT = 0.08, 0.4, 0.1
"""Beside the spectral error, whose weight is 1."""


def _bark(hz: np.ndarray) -> np.ndarray:
    return 13 * np.arctan(0.00076 * hz) + 3.5 * np.arctan((hz / 7500) ** 2)


class Loss:
    """The loss for audio at one rate. Spectra in here are (streams, frames, bins), and speech has a power of 1."""

    def __init__(self, sample_rate: int) -> None:
        self.hop = round(_FRAME_SECONDS * sample_rate / 2)
        window = np.hanning(2 * self.hop + 1)[:-1]
        self._window = (window / np.sqrt(self.hop * np.sum(window**2))).astype(np.float32)
        hz = np.fft.rfftfreq(2 * self.hop, 1 / sample_rate)

        # Bands that grow from a third to about half of a Bark, as in ITU-T P.862. It hears nothing below 100 Hz.
        band = np.floor(_BARK_BANDS * (_bark(hz) / (_bark(hz[-1]) + 1e-6)) ** 0.85)
        members = (band[:, None] == np.unique(band)).astype(np.float32)
        self._widths = (np.gradient(_bark(hz)) @ members).astype(np.float32)
        high_pass = hz**4 / (hz**4 + 100.0**4)
        self._to_bark = (members * high_pass[:, None] * (0.3 * _LISTENING_POWER / self._widths)).astype(np.float32)
        khz = np.maximum(hz @ members / members.sum(axis=0), 20) / 1000
        self._threshold = (10 ** (np.minimum(3.64 * khz**-0.8 - 8, 70) / 10) + 0.1).astype(np.float32)

        # STOI's third-octave bands.
        edges = 150 * 2 ** ((np.arange(16) - 0.5) / 3)
        self._to_thirds = ((hz[:, None] >= edges[:-1]) & (hz[:, None] < edges[1:])).astype(np.float32)

    def __call__(self, enhanced: Array, clean: Array, level: Array) -> Array:
        """Each argument is (streams, samples). `level` is the talker's RMS."""
        frame_level = self._hops(level).max(axis=-1, keepdims=True)
        frame_level = jnp.maximum(frame_level[:, 1:], frame_level[:, :-1])
        heard, meant = (self._spectra(samples) / frame_level for samples in (enhanced, clean))
        heard_power, meant_power = (x.real**2 + x.imag**2 for x in (heard, meant))
        return (
            _spectral_error(heard, meant, heard_power, meant_power)
            + _DISTURBANCE_WEIGHT * self._disturbance(heard_power, meant_power)
            + _ENVELOPE_WEIGHT * self._envelope_error(heard_power, meant_power)
            + _CUT_WEIGHT * _cut(heard_power, meant_power)
        )

    def _hops(self, samples: Array) -> Array:
        return samples[:, : samples.shape[1] // self.hop * self.hop].reshape(len(samples), -1, self.hop)

    def _spectra(self, samples: Array) -> Array:
        hops = self._hops(samples)
        return jnp.fft.rfft(jnp.concatenate([hops[:, :-1], hops[:, 1:]], axis=-1) * self._window)

    def _disturbance(self, heard_power: Array, meant_power: Array) -> Array:
        """After P.862: small errors are masked, added sound annoys more than lost sound, and bad syllables count."""
        heard, meant = heard_power @ self._to_bark, meant_power @ self._to_bark
        # A listener hardly notices a slow change of gain, so each frame is first brought near the clean one's level.
        meant_total = meant.sum(axis=-1)
        gain = (meant_total + 5e3) / (heard.sum(axis=-1) + 5e3)
        gain = 0.8 * gain + 0.2 * jnp.pad(gain[:, :-1], [(0, 0), (1, 0)], "edge")
        heard = heard * jnp.clip(gain, 3e-4, 5)[..., None]
        heard_loudness, meant_loudness = self._loudness(heard), self._loudness(meant)
        error = jax.nn.relu(
            jnp.abs(heard_loudness - meant_loudness) - 0.25 * jnp.minimum(heard_loudness, meant_loudness)
        )
        added = jnp.minimum(((heard + 50) / (meant + 50)) ** 1.2, 12)
        added = added * jax.nn.sigmoid(2 * (added - 3))
        symmetric = jnp.sqrt(self._widths.sum() * jnp.sum((error * self._widths) ** 2, axis=-1) + 1e-4)
        asymmetric = jnp.sum(error * added * self._widths, axis=-1)
        in_pauses = (meant_total / 1e7 + 0.01) ** -0.04
        total = 0.1 * _over_time(symmetric * in_pauses) + 0.0309 * _over_time(asymmetric * in_pauses)
        return jnp.mean(total)

    def _loudness(self, power: Array) -> Array:
        """Zwicker's law, in sone."""
        return 0.1866 * jax.nn.relu((power + self._threshold) ** 0.23 - (2 * self._threshold) ** 0.23)

    def _envelope_error(self, heard_power: Array, meant_power: Array) -> Array:
        """After STOI: one minus the correlation of each band's envelope with the clean one, over two syllables."""

        def envelopes(power: Array) -> Array:
            syllables = _syllables(jnp.sqrt(power @ self._to_thirds + 1e-9))
            return jnp.concatenate([syllables[:, :-1], syllables[:, 1:]], axis=2)

        def length(x: Array) -> Array:
            return jnp.sqrt(jnp.sum(x**2, axis=2, keepdims=True) + 1e-10)

        heard, meant = envelopes(heard_power), envelopes(meant_power)
        has_speech = jnp.mean(jnp.sum(meant**2, axis=3), axis=2) > 0.01
        heard = jnp.minimum(heard * (length(meant) / length(heard)), 6.6 * meant + 0.02 * length(meant))
        heard, meant = (x - x.mean(axis=2, keepdims=True) for x in (heard, meant))
        correlation = jnp.sum(heard * meant / (length(heard) * length(meant)), axis=2).mean(axis=-1)
        return jnp.mean((1 - correlation) * has_speech)


def _syllables(frames: Array) -> Array:
    count = frames.shape[1] // _SYLLABLE_FRAMES
    return frames[:, -count * _SYLLABLE_FRAMES :].reshape(len(frames), count, _SYLLABLE_FRAMES, *frames.shape[2:])


def _over_time(disturbances: Array) -> Array:
    """For each stream, the L6 mean within syllables and then the L2 mean across them. One frame counts up to 45."""
    limited = disturbances / (1 + (disturbances / 45) ** 2) ** 0.5
    return jnp.sqrt(jnp.mean((jnp.mean(_syllables(limited) ** 6, axis=2) + 1e-6) ** (1 / 3), axis=1))


def _spectral_error(heard: Array, meant: Array, heard_power: Array, meant_power: Array) -> Array:
    """The squared error of the compressed magnitudes, and of the compressed spectra with their phases."""
    bins = heard.shape[-1]
    heard_power, meant_power = heard_power * bins + 1e-6, meant_power * bins + 1e-6
    heard_size, meant_size = (jnp.exp(_COMPRESSION / 2 * jnp.log(power)) for power in (heard_power, meant_power))
    cosine = bins * (heard.real * meant.real + heard.imag * meant.imag) * jax.lax.rsqrt(heard_power * meant_power)
    return jnp.mean((heard_size - meant_size) ** 2 + 0.6 * heard_size * meant_size * (1 - cosine))


def _cut(heard_power: Array, meant_power: Array) -> Array:
    """How far frames of speech come out more than 3 dB too weak, in tens of decibels."""
    heard, meant = heard_power.sum(axis=-1), meant_power.sum(axis=-1)
    lost = jnp.log10((meant + 1e-3) / (heard + 1e-3 + 0.003 * meant))
    return jnp.mean(jax.nn.relu(lost - 0.3) * meant / (meant + 0.03))
