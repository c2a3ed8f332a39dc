import codecs
import subprocess
import sys

import pytest

from edgekit.errors import InputError
from edgekit.models.fastenhancer.config import MAX_CONFIG_BYTES, Folding, params_from_config, read_config
from edgekit.models.fastenhancer.params import FASTENHANCER_PRESETS, ResolvedFastEnhancer, resolve_fastenhancer
from tests.models.fastenhancer.reference import config, write_config

T = config({"channels": 20, "freq": 16, "num_heads": 4}, channels=24, n_fft=512, hop_size=256, win_size=512)


def test_hops_are_not_always_half_the_window():
    framing = [(params.sample_rate, params.n_fft, params.hop_size) for params in FASTENHANCER_PRESETS.values()]
    assert framing == [(16000, 512, hop) for hop in (256, 256, 256, 160, 100)] + [
        (48000, 1024, hop) for hop in (512, 512, 512, 320, 200)
    ] + [(16000, 512, 160)]


def test_overrides_are_applied_recorded_and_serialized():
    record = resolve_fastenhancer("fastenhancer_b", {"resnet": True, "rnnformer.freq": 20})
    assert (record.params.resnet, record.params.rnnformer.freq, record.params.rnnformer.channels) == (True, 20, 36)
    assert resolve_fastenhancer("fastenhancer_b", {"resnet": True, "rnnformer": {"freq": 20}}).params == record.params
    assert ResolvedFastEnhancer.model_validate_json(record.model_dump_json()) == record


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"rnnformer.freq": 65}, "rnnformer.freq may not exceed"),
        ({"rnnformer.num_heads": 3}, "multiple of num_heads"),
        ({"kernel_size": [6, 3]}, "multiple of stride"),
        ({"kernel_size": [8, 4]}, "must be odd"),
        ({"hop_size": 512}, "hop_size must be below"),
        *(({"synthesis_size": size}, "synthesis_size must be") for size in (256, 321, 512)),
        ({"n_fft": 510}, "n_fft must be a multiple"),
        ({"mask": "softmax"}, "mask"),
        ({"chanels": 8}, "chanels"),
        ({"channels": 0}, "channels"),
    ],
)
def test_invalid_params_are_refused_by_key(overrides, named):
    with pytest.raises(InputError, match=named):
        resolve_fastenhancer("fastenhancer_t", overrides)


def test_an_unknown_preset_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean fastenhancer_s"):
        resolve_fastenhancer("fastenhanser_s")


def test_params_and_loading_import_no_framework():
    script = (
        "import sys, edgekit.models.fastenhancer.loading, edgekit.models.fastenhancer.mapping\n"
        "print(*{'keras', 'tensorflow', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"", "utf-16")])
def test_a_config_saved_on_windows_gives_the_preset(tmp_path, mark, encoding):
    path = write_config(tmp_path / "config.yaml", T)
    path.write_bytes(mark + f"# réglages\n{path.read_text()}".replace("\n", "\r\n").encode(encoding))
    assert read_config(path) == (FASTENHANCER_PRESETS["fastenhancer_t"], Folding())


def test_absent_keys_have_upstreams_defaults(tmp_path):
    params, folding = read_config(write_config(tmp_path / "config.yaml", {}, rate=24000))
    assert (params.sample_rate, params.channels, params.activation, params.rnnformer.freq) == (24000, 64, "relu", 32)
    assert folding == Folding(eps=1e-8, normalize_final_conv=False)


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"window": "hamming"}, "model_kwargs.window"),
        ({"stft_normalized": True}, "model_kwargs.stft_normalized"),
        ({"activation": "GELU"}, "model_kwargs.activation"),
        ({"kernel_size_time": 3}, "model_kwargs.kernel_size_time"),
        ({"rnnformer_kwargs": {"lookahead": 1}}, "model_kwargs.rnnformer_kwargs.lookahead"),
        ({"hop_size": 600}, "hop_size"),
    ],
)
def test_what_is_not_implemented_is_refused_by_key(tmp_path, changes, key):
    with pytest.raises(InputError, match=key):
        params_from_config(write_config(tmp_path / "config.yaml", T | changes))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"", "holds no settings"),
        (b"model_kwargs: {channels: [", "not plain YAML"),
        (b"\xff\x00\x80", "not plain YAML"),
        (b"a: !!python/object/apply:os.getcwd []", "not plain YAML"),
        (b"saved: 2025-13-45", "not plain YAML"),
        (b"model_kwargs: {}", "data: Field required"),
        (b"model: fastenhancer.dprnn", "model: Input should be 'fastenhancer.default'"),
        pytest.param(b"#" * (MAX_CONFIG_BYTES + 1), "over the limit", id="large"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "config.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        params_from_config(tmp_path / "config.yaml")
