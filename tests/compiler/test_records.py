"""Every record that Python fills has the members of its C structure, at the same offsets."""

import subprocess

import pytest

from edgekit.common.resources import TEMPLATES
from edgekit.compiler.ir.records import Record
from edgekit.compiler.kernels.copy import CopyLayer, Loop
from edgekit.compiler.operators import all_rules
from edgekit.runners import toolchain
from tests.needs import require_emulator, require_programs


def zero_of(member):
    if member.subdtype:
        return "{" + ", ".join(["0"] * member.shape[0]) + "}"
    return "{" + ", ".join(zero_of(member[name]) for name in member.names) + "}" if member.names else "0"


@pytest.mark.parametrize(("compiler", "pointer_bytes"), [("gcc", 8), (toolchain.GCC, 4)])
def test_each_record_mirrors_its_structure(tmp_path, compiler, pointer_bytes):
    require_programs("gcc")
    require_emulator()
    assert all_rules()
    lines = [f'#include "{header}"' for header in sorted(TEMPLATES.glob("runtime/kernels/*.h"))]
    for record in Record.__subclasses__():
        layout, c_type = record.layouts[pointer_bytes], record.c_type
        # A member that only C has is missing from this initializer, even where it hides in padding.
        lines.append(f"const {c_type} a_{c_type} = {zero_of(layout)};")
        for name, (member, offset) in layout.fields.items():
            same = f"offsetof({c_type}, {name}) == {offset} && sizeof a_{c_type}.{name} == {member.itemsize}"
            lines.append(f"EK_STATIC_ASSERT({same}, {c_type}_{name});")
    assert len(Record.__subclasses__()) > 20
    (tmp_path / "records.c").write_text("\n".join(lines) + "\n")
    flags = ["-fsyntax-only", "-Werror=missing-field-initializers", "-DEK_PORTABLE"]
    done = subprocess.run([compiler, *flags, tmp_path / "records.c"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]


def test_a_forgotten_member_and_a_number_too_large_are_errors():
    with pytest.raises(TypeError, match="to_step"):
        Loop(count=1, from_step=1)
    with pytest.raises(OverflowError, match=r"ek_copy_layer\.depth"):
        CopyLayer(loops=None, depth=2**15, size=1)
