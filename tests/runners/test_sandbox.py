"""A bundle is data: C that was added to one reaches no file, even with its hash put right."""

import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edgekit.audio.samples import sample_audio
from edgekit.errors import CheckError, InputError
from edgekit.runners import EmulatorRunner, HostRunner, libraries, toolchain
from edgekit.runners.host import HostContext
from edgekit.runners.includes import check_includes
from tests.needs import require_emulator, require_programs
from tests.tools import forged, run

SPEECH = sample_audio(16000, 256)[:16384]


def with_code(bundle, folder, code):
    return forged(bundle, folder, "src/fastenhancer_t.c", lambda source: source + code.encode())


def at_start(statements):
    return f"__attribute__((constructor)) static void added(void) {{ {statements} }}\n"


def test_c_that_opens_a_file_is_not_run(bundle, tmp_path):
    code = "#include <stdio.h>\n" + at_start(f'fclose(fopen("{tmp_path}/written", "w"));')
    other = with_code(bundle, tmp_path, code)
    soundfile.write(tmp_path / "in.wav", SPEECH, 16000)
    result = run("enhance", tmp_path / "in.wav", tmp_path / "out.wav", "--bundle", other.path)
    assert result.exit_code == 1
    assert "operating system" in result.stderr
    assert not (tmp_path / "written").exists()


def test_semihosting_is_a_fault_on_the_emulator(bundle, tmp_path):
    require_emulator()
    path = f"{tmp_path}/written"
    opening = f"""
        static const char name[] = "{path}";
        const uintptr_t block[3] = {{(uintptr_t)name, 4, {len(path)}}};
        __asm__ volatile("movs r0, #1\\n mov r1, %0\\n bkpt 0xab" : : "r"(block) : "r0", "r1", "memory");"""
    runner = EmulatorRunner(with_code(bundle, tmp_path, at_start(opening)).c_sources, "cortex-m55", flags=["-O1"])
    with pytest.raises(CheckError, match="status 99"):
        runner.selftest()
    assert not Path(path).exists()


def test_the_assembler_includes_no_file_that_is_then_run(bundle, tmp_path):
    require_emulator()
    (tmp_path / "private").write_text("private")
    other = with_code(bundle, tmp_path, f'__asm__(".data\\n.inc" "bin \\"{tmp_path}/private\\"\\n.text");\n')
    with pytest.raises(CheckError, match="makes the assembler read"):
        EmulatorRunner(other.c_sources, "cortex-m4", flags=["-O1"]).selftest()
    with pytest.raises(CheckError, match="inline assembly is disabled"):
        HostRunner(other.c_sources)


@pytest.mark.parametrize(
    "line",
    [
        *['#include "{0}"', "#include <{0}>", '#include "../../private"', "#include <../private>", '#embed "{0}"'],
        *['#define NAME "{0}"\n#include NAME', '# /* */ include "{0}"', '%:include "{0}"', '#inc\\\nlude "{0}"'],
        *['??=include "{0}"', '#if __has_include("{0}")\n#endif', '#include_next "{0}"'],
    ],
)
def test_no_spelling_includes_a_file_outside_the_bundle(bundle, tmp_path, line):
    (tmp_path / "private").write_text("int private;")
    with pytest.raises(InputError, match="builds no such bundle"):
        check_includes(with_code(bundle, tmp_path, line.format(tmp_path / "private") + "\n").path)


def test_a_link_leads_no_include_outside_the_bundle(bundle, tmp_path):
    other = with_code(bundle, tmp_path, '#include "private.h"\n')
    (other.path / "src/private.h").symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match="is a link"):
        HostRunner(other.c_sources)


def test_c_that_never_ends_is_stopped(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(libraries, "CALL_SECONDS", 1)
    other = with_code(bundle, tmp_path, at_start("for (volatile int i = 0;; i = 1) continue;"))
    with pytest.raises(CheckError, match="did not end"):
        HostRunner(other.c_sources)


def test_cc_chooses_a_native_build_with_the_same_samples(bundle, monkeypatch):
    require_programs("gcc")
    sandboxed = HostRunner(bundle.c_sources)
    monkeypatch.setenv("CC", "gcc")
    native = HostRunner(bundle.c_sources)
    assert isinstance(native.library, libraries.NativeLibrary)
    np.testing.assert_array_equal(HostContext(native).process(SPEECH), HostContext(sandboxed).process(SPEECH))


def test_a_home_where_nothing_can_be_written_does_not_stop_a_build(bundle, tmp_path, monkeypatch):
    (tmp_path / "home").write_text("No folder can be made below a file, even by root.")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CACHE_HOME", "ZIG_GLOBAL_CACHE_DIR"):
        monkeypatch.delenv(name)
    assert HostRunner(bundle.c_sources).selftest() == 0


def test_a_windows_path_in_cc_keeps_its_backslashes(monkeypatch):
    monkeypatch.setenv("CC", r'"C:\Program Files\LLVM\clang.exe" -IC:\sdk')
    monkeypatch.setattr(sys, "platform", "win32")
    assert toolchain.chosen_compiler() == [r"C:\Program Files\LLVM\clang.exe", r"-IC:\sdk"]
