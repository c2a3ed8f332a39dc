"""The C STFT against NumPy's FFT: on the host under the sanitizers, and on both emulated cores."""

import subprocess

import numpy as np
import pytest
from scipy.signal import get_window

from edgekit.audio.stft import Framing, StftRecord
from edgekit.bundle.stft_tables import fft_passes, stft_in_c
from edgekit.common.rendering import c_values
from edgekit.common.resources import TEMPLATES
from edgekit.errors import InputError
from edgekit.runners.toolchain import GCC, STRICT, build_host, build_image, run_image
from tests.needs import require_emulator, require_programs
from tests.tools import decibels

SIZES = [(512, 256), (512, 160), (512, 100), (1024, 200), (960, 480), (32, 13), (48, 21), (400, 161), (144, 50)]
HOST_IO = """
#include <stdio.h>
#define board_read(to, bytes) fread(to, bytes, 1, stdin)
#define board_write(from, bytes) fwrite(from, bytes, 1, stdout)
"""
MAIN = """
#include "runtime/stft.h"
static ek_stft_state state;
static float spectrum[EK_N_FFT + 2], scratch[EK_N_FFT + 2];
static int16_t hop[EK_HOP];
int main(void)
{
    while (board_read(hop, sizeof hop)) {
        ek_analyze(&state, hop, EK_PCM_SAMPLES, spectrum, scratch);
        board_write(spectrum, sizeof spectrum);
        for (int i = 0; i < EK_N_FFT + 2; i++) spectrum[i] *= 2;
        ek_synthesize(&state, hop, EK_PCM_SAMPLES, spectrum, scratch);
        board_write(hop, sizeof hop);
    }
    return 0;
}
"""


CORES = ["host", "cortex-m55", "cortex-m4"]


def through_the_c(framing, pcm, core, tmp_path):
    """Each hop's spectrum, and the samples that twice those spectra give."""
    stage, hop = stft_in_c(framing), framing.hop
    lines = [HOST_IO if core == "host" else '#include "board.h"']
    lines += [f"#define {name} {value}" for name, value in stage.defines.items()]
    lines += [f"static const float {name}[] = {{{c_values(table)}}};" for name, table in stage.tables.items()]
    members = [f"float {m.name}{''.join(f'[{size}]' for size in m.dimensions)};" for m in stage.state.members]
    source = tmp_path / "main.c"
    source.write_text("\n".join([*lines, "typedef struct {", *members, "} ek_stft_state;", MAIN]))
    flags = [*STRICT, "-O2", f"-I{TEMPLATES}"]
    if core == "host":
        require_programs("gcc")
        flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        program = build_host([source], tmp_path / "main", flags, ["gcc"])
        raw = subprocess.run([program], input=pcm.tobytes(), capture_output=True, check=True).stdout
    else:
        require_emulator()
        require_programs("clang-19")
        compiler = "clang-19" if hop % 2 else GCC
        raw = run_image(build_image([source], tmp_path / "main.elf", core, flags, compiler), core, pcm.tobytes())
    return np.frombuffer(raw, [("spectrum", "<c8", framing.bins), ("hop", "<i2", hop)])


def check_spectra_and_delay(framing, window, delay, core, tmp_path):
    hop, n_fft = framing.hop, len(window)
    pcm = np.random.default_rng(n_fft).integers(-20000, 20000, 12 * hop).astype(np.int16)
    found = through_the_c(framing, pcm, core, tmp_path)
    padded = np.pad(pcm.astype(float), (n_fft - hop, 0))
    expected = [np.fft.rfft(padded[t * hop : t * hop + n_fft] / 32768 * window) for t in range(12)]
    assert decibels(np.array(expected), found["spectrum"]) > 120
    delayed = np.pad(pcm.astype(float), (delay, 0))[: len(pcm)]
    np.testing.assert_array_equal(found["hop"].ravel(), (2 * delayed).clip(-32768, 32767))


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("n_fft", "hop"), SIZES)
def test_spectra_are_numpys_and_twice_them_is_the_input_doubled_and_clipped(tmp_path, n_fft, hop, core):
    window = get_window("hann", n_fft)
    check_spectra_and_delay(Framing.with_one_window(16000, hop, window), window, n_fft - hop, core, tmp_path)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(
    ("window", "hop", "synthesis_size", "delay"),
    [("asymmetric", 160, 320, 160), ("asymmetric", 75, 202, 127), ("sqrt-hann", 256, None, 256)],
)
def test_the_synthesis_window_sets_the_delay(tmp_path, window, hop, synthesis_size, delay, core):
    sizes = {"n_fft": 512, "window_size": 512, "span": 512, "synthesis_size": synthesis_size}
    framing = StftRecord(sample_rate=16000, hop=hop, window=window, **sizes).framing()
    check_spectra_and_delay(framing, framing.analysis_window, delay, core, tmp_path)


@pytest.mark.parametrize("n_fft", [448, 40])
def test_a_size_that_the_fft_lacks_is_refused(n_fft):
    with pytest.raises(InputError, match=f"cannot have {n_fft} points"):
        fft_passes(n_fft)
