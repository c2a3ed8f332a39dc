"""A pipeline plugs into any network that has its ports, with or without a model family."""

from dataclasses import replace

import pytest

from edgekit.audio.ends.complex_mask import ComplexMask
from edgekit.audio.ends.levels import RelativeLevels
from edgekit.audio.level import Tuning
from edgekit.audio.pipeline import Pipeline
from edgekit.audio.samples import sample_audio
from edgekit.audio.stft import StftRecord
from edgekit.bundle.folder import Bundle
from edgekit.errors import CheckError, InputError
from edgekit.models.stream import start_stream
from edgekit.runners.host import HostContext, HostRunner
from edgekit.runners.litert import LiteRTStreamRunner
from tests.firmware.building import renderer_of, write
from tests.tools import decibels

LOW_DELAY = StftRecord(
    sample_rate=16000, hop=160, n_fft=512, window="asymmetric", window_size=512, span=512, synthesis_size=320
)


def test_a_bundle_without_a_family_runs_a_low_delay_pipeline_as_numpy_does(bundle, tmp_path):
    pipeline = Pipeline.of(LOW_DELAY, RelativeLevels.of(LOW_DELAY.framing()), remove_offset=True, tracker=Tuning())
    renderer = renderer_of(bundle, pipeline=pipeline, params=None, preset=None, precision="float32")
    built = Bundle.open(write(renderer, tmp_path / "bundle").path)
    assert built.family is None
    assert (built.manifest.audio.delay, built.manifest.audio.latency) == (160, 320)
    assert b"None" not in built.read("README.md")

    samples, host = sample_audio(16000, 160)[:32000], HostRunner(built.c_sources)
    expected = start_stream(built.manifest.pipeline, LiteRTStreamRunner(built.network)).process(samples)
    assert decibels(expected, HostContext(host).process(samples)) > 80
    bypassed = HostContext(host)
    bypassed.call("set_attenuation_limit", 0)
    assert decibels(samples[:-160], bypassed.process(samples)[160:]) > 100


def test_a_network_without_the_ports_of_the_ends_is_refused(bundle):
    pipeline = Pipeline.of(bundle.manifest.pipeline.stft, ComplexMask(0.3, 1e-5))
    with pytest.raises(InputError, match=r"mask_out \(512 values\), but they are mask_out \(256 values\)"):
        renderer_of(bundle, pipeline=pipeline)


def test_a_state_that_python_sizes_wrongly_stops_the_build(bundle, monkeypatch):
    in_c = RelativeLevels.in_c
    monkeypatch.setattr(RelativeLevels, "in_c", lambda self, bins: in_c(self, bins - 1))
    with pytest.raises((CheckError, InputError), match="ek_assert_background_size"):
        renderer_of(bundle).files()


def test_a_port_that_the_c_does_not_know_stops_the_build(bundle, monkeypatch):
    (mask,) = bundle.manifest.pipeline.ends.outputs(257)
    monkeypatch.setattr(RelativeLevels, "outputs", lambda self, bins: [replace(mask, member="misspelt")])
    with pytest.raises((CheckError, InputError), match="misspelt"):
        renderer_of(bundle).files()
