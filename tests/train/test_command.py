"""`edgekit train` from end to end, on a model so small that a few steps take seconds."""

import sys

import numpy as np
import pytest
import soundfile

from edgekit.bundle.folder import Bundle
from edgekit.errors import InputError
from edgekit.train import train
from edgekit.train.checkpoint import Checkpoint, Progress
from edgekit.train.start import choose_start
from tests.tools import refused, run

TINY = {"sample_rate": 8000, "n_fft": 128, "hop_size": 64, "channels": 6, "kernel_size": [8]}
TINY |= {"rnnformer": {"num_blocks": 1, "channels": 4, "num_heads": 1, "freq": 4}}
TRAIN = ("train", "--preset", "fastenhancer_t")


@pytest.fixture
def noise(tmp_path):
    soundfile.write(tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.1, 80000), 16000)
    return tmp_path / "noise.wav"


def test_a_stopped_run_resumes_learns_and_exports_with_no_other_flag(noise, tmp_path, monkeypatch):
    # Each step takes one second of this clock, so the run is the same on any machine.
    ticks = iter(range(10**6))
    monkeypatch.setattr("edgekit.train.run._clock", lambda: next(ticks))
    output, said = tmp_path / "tiny.safetensors", []
    arguments = {"noise": noise, "output": output, "overrides": TINY, "minutes": 2, "learning_rate": 0.03}

    def stop_early(label, share):
        if share > 0.05:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("fastenhancer_t", progress=stop_early, **arguments)
    assert not output.exists()
    trained = train("fastenhancer_t", say=said.append, **arguments)
    assert any(line.startswith("Resuming") for line in said)
    assert trained.steps == 120
    assert sorted(path.name for path in tmp_path.iterdir()) == ["noise.wav", "tiny.safetensors"]
    scores = trained.scores["Your noise"]
    assert scores["after"]["SI-SDR"] > scores["before"]["SI-SDR"] + 1.5

    assert run("export", "--weights", output, "--float32", "-o", tmp_path / "b").exit_code == 0
    manifest = Bundle.open(tmp_path / "b").manifest
    assert (manifest.audio.sample_rate, manifest.audio.hop, manifest.params.channels) == (8000, 64, 6)


def test_the_starter_weights_are_adapted_where_they_fit():
    def start(overrides):
        return choose_start("fastenhancer_t", None, False, overrides, False, 0, print)

    assert start({}).path.name == start({"hop_size": 160}).path.name == "starter_t.safetensors"
    assert start({"channels": 12}).path is None


def test_a_10_ms_model_starts_from_the_20_ms_weights():
    start = choose_start("fastenhancer_t_20ms", None, False, {"hop_size": 80, "synthesis_size": 160}, True, 0, print)
    assert start.path.name == "starter_t_20ms.safetensors"
    assert start.family.pipeline(start.description.settings).delay == 80


def test_only_the_same_job_resumes_from_a_checkpoint(tmp_path):
    Checkpoint(tmp_path / "w.safetensors", "one job").save([np.ones(3)], Progress(7, 1.5))
    assert Checkpoint(tmp_path / "w.safetensors", "one job").progress() == Progress(7, 1.5)
    with pytest.raises(InputError, match="other weights or recordings"):
        Checkpoint(tmp_path / "w.safetensors", "another").progress()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--minutes", "0"], "Give more than 0"),
        (["--minutes", "nan"], "Give more than 0"),
        (["--learning-rate", "5"], "at most 0.1"),
        (["-o", "weights.pth"], "ends in .safetensors"),
        (["-o", "absent/w.safetensors"], "Cannot write"),
        (["--preset", "deepfilternet3"], "Only FastEnhancer"),
        (["--from-scratch", "--weights", "starter"], "Leave out either"),
        (["--noise", "absent.wav"], "Cannot read absent.wav"),
    ],
)
def test_bad_arguments_are_refused_before_any_training(noise, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    assert message in refused(*TRAIN, "--noise", noise, "-o", "w.safetensors", *options)


def test_the_extra_is_named_when_it_is_absent(noise, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "optax", None)
    assert "edgekit[train]" in refused(*TRAIN, "--noise", noise, "-o", tmp_path / "w.safetensors")
