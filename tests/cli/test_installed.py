"""edgekit as a user gets it: built from the checkout, installed elsewhere, with no compiler and no optional package."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import soundfile

from edgekit.audio.samples import sample_audio
from tests.needs import require_programs
from tests.tools import snapshot

ROOT = Path(__file__).parents[2]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def installed(shared):
    def install(folder):
        pip("wheel", "--no-deps", "--wheel-dir", folder / "dist", ROOT)
        pip("install", "--no-deps", "--no-compile", "--target", folder / "site", *(folder / "dist").glob("*.whl"))

    return shared("installed", install) / "site"


def test_the_wheel_exports_the_same_bytes_quietly_then_verifies_and_enhances(installed, bundle, tmp_path):
    # -S leaves the checkout's editable install out, and the first line hides the optional packages.
    start = "import sys; sys.modules.update(pesq=None, tflite_micro=None); from edgekit.cli import main; main()"
    environment = {
        "PYTHONPATH": f"{installed}:{sysconfig.get_path('purelib')}",
        "PATH": "",
        "HOME": str(Path.home()),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "ZIG_GLOBAL_CACHE_DIR": os.environ["ZIG_GLOBAL_CACHE_DIR"],
    }

    def edgekit(*arguments):
        command = [sys.executable, "-S", "-c", start, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    said = edgekit("export", "--preset", "fastenhancer_t", "--int8").stderr
    steps = ["Weights:", "Importing", "Converting", "Calibrating", "Against", "Compiling", "Estimated"]
    assert [line.split()[0] for line in said.splitlines()] == steps
    assert snapshot(tmp_path / "bundles/fastenhancer_t-int8") == snapshot(bundle.path)

    verified = edgekit("verify")
    assert verified.stderr == "Using the newest bundle, bundles/fastenhancer_t-int8\n"
    assert "0 failed, 3 skipped" in verified.stdout
    soundfile.write(tmp_path / "in.wav", sample_audio(16000), 16000)
    edgekit("enhance", "in.wav", "out.wav")
    assert soundfile.info(tmp_path / "out.wav").frames == soundfile.info(tmp_path / "in.wav").frames


def test_a_git_url_installs_the_same_files_as_the_wheel(installed, tmp_path):
    require_programs("git")
    repository = tmp_path / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "bundles"))
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "all"]):
        subprocess.run(["git", *command], cwd=repository, check=True, capture_output=True)
    pip("install", "--no-deps", "--no-compile", "--target", tmp_path / "site", f"git+{repository.as_uri()}")
    files = snapshot(tmp_path / "site/edgekit")
    assert files == {
        path: content for path, content in snapshot(installed / "edgekit").items() if path.suffix != ".pyc"
    }
    assert {Path("data/templates/runtime/fft.h"), Path("data/targets/apollo510.toml")} <= files.keys()
