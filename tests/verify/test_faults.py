"""Verify must fail on each fault by a check of its own, even when the file's hash has been made to agree."""

import re

import numpy as np
import pytest
import soundfile

from edgekit.audio.samples import sample_audio
from edgekit.runners import HostRunner
from edgekit.verify import verify
from edgekit.verify.closed_loop import Agreement
from tests.needs import require_module
from tests.tools import copy_of, decibels, edited_model, forged, run


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "short.wav"
    soundfile.write(path, sample_audio(16000)[:64000], 16000)
    return [path]


def failures(bundle, audio):
    return {check.name for check in verify(bundle, audio=audio).checks if check.status == "fail"}


def test_an_untied_state_pair(bundle, tmp_path, short):
    def untie(model, inputs, outputs):
        quantization = model.subgraphs[0].tensors[outputs["state_out_1"].tensorIndex].quantization
        quantization.scale = quantization.scale * 1.05

    assert "State pairs" in failures(forged(bundle, tmp_path, "model.tflite", edited_model(untie)), short)


def test_one_corrupted_weight_in_the_model(bundle, tmp_path, short):
    def corrupt(model, inputs, outputs):
        buffer = max(model.buffers, key=lambda buffer: 0 if buffer.data is None else len(buffer.data))
        buffer.data = buffer.data ^ np.uint8(0x40) * (np.arange(len(buffer.data)) == 100)

    require_module("tflite_micro")
    failed = failures(forged(bundle, tmp_path, "model.tflite", edited_model(corrupt)), short)
    assert {"LiteRT against C", "TFLite Micro against C"} <= failed
    assert "Files" not in failed


def test_one_corrupted_weight_in_the_c(bundle, tmp_path, short):
    def corrupt(source):
        arrays = source.split(b"static const int8_t ")
        head, _, rest = max(arrays[1:-1], key=len).partition(b"{\n    ")
        first, _, rest = rest.partition(b",")
        return source.replace(head + b"{\n    " + first, head + b"{\n    %d" % (int(first) ^ 0x40))

    failed = failures(forged(bundle, tmp_path, "src/fastenhancer_t_network.c", corrupt), short)
    assert {"Self-test, host", "LiteRT against C"} <= failed


def test_damage_too_small_to_change_a_result_fails_the_self_test(bundle, tmp_path):
    def corrupt(source):
        return re.sub(rb"(_exps\[.*\n +)(-?\d+)", lambda found: found[1] + b"%d" % (int(found[2]) ^ 1), source, count=1)

    assert HostRunner(forged(bundle, tmp_path, "src/fastenhancer_t_network.c", corrupt).c_sources).selftest() == 2


def test_swapped_states(bundle, tmp_path, short):
    def swap(model, inputs, outputs):
        a, b = outputs["state_out_0"], outputs["state_out_1"]
        a.tensorIndex, b.tensorIndex = b.tensorIndex, a.tensorIndex

    failed = failures(forged(bundle, tmp_path, "model.tflite", edited_model(swap)), short)
    assert {"State pairs", "LiteRT against float", "LiteRT against C"} <= failed


def test_a_state_that_is_reset_every_frame(bundle, tmp_path, short):
    def reset_first(source):
        call = b"fastenhancer_t_network_invoke((ctx)"
        return source.replace(call, b"fastenhancer_t_network_reset((ctx)->state), " + call)

    failed = failures(forged(bundle, tmp_path, "src/fastenhancer_t_engine.h", reset_first), short)
    assert {"Self-test, host", "LiteRT against C", "Loss against float, stream"} <= failed


def test_output_that_decays_fails_even_when_the_whole_looks_good():
    reference = np.ones(1000)
    fading = reference * np.concatenate([np.ones(800), np.linspace(1, 0.7, 200)])
    agreement = Agreement.of(lambda part: decibels(reference[part], fading[part]), len(reference), 20)
    assert agreement.overall > 20
    assert not agreement.passed


@pytest.mark.parametrize("damage", ["model.tflite", "reference.tflite", "src/fastenhancer_t.c"])
def test_a_truncated_file_is_a_failed_check_and_no_traceback(bundle, tmp_path, short, damage):
    copy = copy_of(bundle, tmp_path)
    (copy.path / damage).write_bytes(copy.read(damage)[:3000])
    result = run("verify", copy.path, "--audio", *short)
    assert result.exit_code == 1
    assert f"{damage} was changed" in result.stdout
