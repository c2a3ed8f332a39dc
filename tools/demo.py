"""What `make demo` runs: export, verify, and enhance a recording. Everything lands in bundles/."""

import shutil
import subprocess
import sys
from pathlib import Path

import soundfile

from edgekit.audio.samples import sample_audio

BUNDLE, NOISY, ENHANCED = "bundles/fastenhancer_t-int8", "bundles/demo-noisy.wav", "bundles/demo-enhanced.wav"


def edgekit(*arguments: str) -> None:
    print(f"\n$ edgekit {' '.join(arguments)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", "edgekit", *arguments]).returncode:
        sys.exit(status)


def main(recording: str | None = None) -> None:
    edgekit("export", "--preset", "fastenhancer_t", "--int8")
    edgekit("verify", BUNDLE, *(["--emulate"] if shutil.which("qemu-system-arm") else []))
    if not recording:
        soundfile.write(Path(NOISY), sample_audio(16000), 16000)
    edgekit("enhance", recording or NOISY, ENHANCED, "--bundle", BUNDLE)
    print(f"\nListen to {recording or NOISY} and {ENHANCED}. For a recording of your own: make demo AUDIO=FILE")


if __name__ == "__main__":
    main(*filter(None, sys.argv[1:2]))
