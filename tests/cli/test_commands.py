import json
import subprocess
import sys

import pytest
import soundfile

from edgekit.audio.samples import sample_audio
from edgekit.profile import profile
from tests.needs import require_emulator, require_llvm, require_programs
from tests.tools import refused, run

IMPORTS = """
import sys
from edgekit.cli import cli
try:
    cli(sys.argv[1:])
finally:
    print(*{name.split(".")[0] for name in sys.modules}, file=sys.stderr)
"""


def imported(*arguments):
    done = subprocess.run([sys.executable, "-c", IMPORTS, *arguments], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


def test_each_command_imports_only_what_it_needs(bundle, tmp_path):
    soundfile.write(tmp_path / "a.wav", sample_audio(16000)[:16000], 16000)
    assert not (imported("--help") | imported("list")) & {"numpy", "tensorflow", "keras"}
    verify = imported("verify", bundle.path, "--audio", tmp_path / "a.wav", "--report", tmp_path / "r.html")
    enhance = imported("enhance", tmp_path / "a.wav", tmp_path / "b.wav", "--bundle", bundle.path)
    assert "numpy" in verify & enhance
    assert not (verify | enhance) & {"tensorflow", "keras"}


def test_list_shows_presets_weights_and_targets():
    lines = {line.split()[0]: line for line in run("list").stdout.splitlines() if line.strip()}
    assert "starter, vd, dns (untested)" in lines["fastenhancer_t"]
    assert lines["fastenhancer_b"].split()[1:3] == ["int16x8", "dns"]
    assert "48khz (untested)" in lines["fastenhancer_l_48k"]
    assert "int16x8" in lines["deepfilternet3"]
    assert "cortex-m55" in lines["apollo330p"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give either --preset"),
        ("--preset fastenhancer-t", "Did you mean fastenhancer_t?"),
        ("--preset fastenhancer_t --target apolo4p", "Did you mean apollo4p?"),
        ("--preset fastenhancer_t --weights startr", "Did you mean starter?"),
        ("--preset fastenhancer_t --int8 --float32", "exclude each other"),
        ("--preset fastenhancer_t --int8 --whole-graph", "TFLite Micro has no POW"),
        ("--preset fastenhancer_t --as-published --state-decay 1", "Leave out one or the other"),
        ("--preset fastenhancer_t --weights starter --state-decay -1", "greater than 0"),
        ("--preset fastenhancer_t --set rnnformer.freq=99", "rnnformer.freq may not exceed"),
        ("--preset fastenhancer_t --set resnet", "write KEY=VALUE"),
        ("--preset fastenhancer_t --weights none.onnx", "There is no weight file"),
        ("--preset fastenhancer_b --weights starter", "weights 'starter'"),
        ("--preset fastenhancer_t --weights starter --calibration none.wav", "Cannot read none.wav"),
        ("--model none.keras --float32", "none.keras"),
        ("--model none.keras --as-published", "--model does not take --as-published"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in refused("export", *arguments.split())
    assert not list(tmp_path.iterdir())


def test_another_architecture_and_another_size_are_refused(data, tmp_path):
    export = ("export", "--preset", "fastenhancer_t", "-o", tmp_path / "b", "--weights")
    assert "dprnn_t.spec.onnx" in refused(*export, data / "weights/dprnn_t.spec.onnx")
    assert "--preset fastenhancer_b" in refused(*export, data / "weights/fastenhancer_b.spec.onnx")


def test_profile_accounts_for_a_whole_hop_within_the_budgets(released):
    require_emulator()
    require_llvm()
    found = json.loads(run("profile", released.path, "--json").stdout)
    assert found["unit"] == "instructions, emulated"
    assert sum(stage["instructions"] for stage in found["stages"]) == pytest.approx(found["instructions"], rel=0.01)
    assert sum(stage["cycles"] for stage in found["stages"]) == pytest.approx(found["cycles"], rel=0.01)
    assert all(stage["multiply_limit"] == -(-stage["macs"] // 8) for stage in found["stages"])
    assert found["load"]["250.0"] == pytest.approx(found["cycles"] / 4e6)
    assert found["macs"] == pytest.approx(0.96e6, rel=0.03)
    assert found["instructions"] <= 400_000
    assert found["ram_bytes"] <= 16_000
    assert found["flash_bytes"] <= 64_000
    for key, estimate in released.manifest.estimate:
        assert estimate == pytest.approx(found[key], rel=0.25), key


def test_the_default_bundle_keeps_to_its_modelled_cycles(bundle):
    require_emulator()
    require_llvm()
    assert profile(bundle, core="cortex-m55", per_layer=False).cycles <= 310_000


@pytest.mark.parametrize(
    ("core", "compiler", "optimization", "budget"),
    [("cortex-m55", "clang-19", "s", 400_000), ("cortex-m4", "arm-none-eabi-gcc", "3", 1_900_000)],
)
def test_other_builds_keep_to_their_budgets(released, core, compiler, optimization, budget):
    require_emulator()
    require_programs(compiler)
    result = profile(released, core=core, compiler=compiler, optimization=optimization, per_layer=False)
    assert result.macs / 16 < result.instructions <= budget
