"""Synthesize the built-in speech.

Piper is no dependency of edgekit, so give this script an environment of its own:

    pip install piper-tts huggingface_hub soundfile soxr
    python tools/make_speech.py

Piper draws noise of its own that cannot be seeded, so every run gives slightly different audio.
"""

import shutil
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

HERE = Path(__file__).parent
SENTENCES = (HERE / "sentences.txt").read_text(encoding="utf-8").splitlines()
VOICES = [
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en/en_US/john/medium/en_US-john-medium",
    "en/en_GB/cori/high/en_GB-cori-high",
]
VOICE_RATE = 22050
PART_SECONDS = {"calibration": 80, "verify": 40}


@cache
def voice(index: int) -> PiperVoice:
    model, config = (hf_hub_download("rhasspy/piper-voices", VOICES[index] + end) for end in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config)


def speak(index: int, text: str, rate: int, rng: np.random.Generator) -> np.ndarray:
    """One utterance with its speed, pitch and tone drawn at random."""
    pitch = np.exp(rng.uniform(-0.15, 0.15))
    config = SynthesisConfig(length_scale=pitch * rng.uniform(0.85, 1.15), noise_scale=rng.uniform(0.4, 0.8))
    chunks = voice(index % len(VOICES)).synthesize(text, config)
    samples = soxr.resample(np.concatenate([chunk.audio_float_array for chunk in chunks]), VOICE_RATE * pitch, rate)
    octaves = np.log2(np.fft.rfftfreq(len(samples), 1 / rate) / 100 + 1)
    gain_db = np.interp(octaves, np.arange(8), rng.normal(0, 2.5, 8))
    samples = np.fft.irfft(np.fft.rfft(samples) * 10 ** (gain_db / 20), len(samples))
    return 0.5 * samples / np.abs(samples).max()


def record(folder: Path, texts: Iterator[str], seconds: float, rate: int, rng: np.random.Generator) -> None:
    """Fill a folder with utterances, the voices taking turns."""
    folder.mkdir(parents=True)
    for index in count():
        samples = speak(index, next(texts), rate, rng)
        soundfile.write(folder / f"{index:03}.ogg", samples, rate, compression_level=0.55)
        seconds -= len(samples) / rate
        if seconds <= 0:
            return


def main() -> None:
    """Replace edgekit/data/speech. No sentence is in both parts."""
    rng, texts = np.random.default_rng(0), iter(SENTENCES)
    for part, seconds in PART_SECONDS.items():
        folder = HERE.parent / "edgekit" / "data" / "speech" / part
        shutil.rmtree(folder, ignore_errors=True)
        record(folder, texts, seconds, VOICE_RATE, rng)


if __name__ == "__main__":
    main()
