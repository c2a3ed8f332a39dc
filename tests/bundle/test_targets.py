import pytest

from edgekit.bundle.targets import builtin_targets, load_target
from tests.tools import refused

OWN = 'name = "Bøard"\ncore = "cortex-m4"\nclocks_mhz = [64]\nflash_bytes = 500000\n'


def test_every_part_has_its_core_and_a_source():
    targets = builtin_targets()
    m4 = {"apollo3", "apollo3p", "apollo4p", "apollo4l", "cortex-m4"}
    assert set(targets) == m4 | {"apollo510", "apollo510b", "apollo510l", "apollo330p", "cortex-m55"}
    for name, target in targets.items():
        assert (target.name, target.core == "cortex-m4", bool(target.source)) == (name, name in m4, True)
    assert load_target("Apollo330P") == targets["apollo330p"]


def test_a_target_file_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "unix.toml").write_text(OWN, encoding="utf-8")
    (tmp_path / "Windows é.TOML").write_bytes(
        OWN.replace("\n", "\r\n").replace("cortex-m", "Cortex-M").encode("utf-8-sig")
    )
    assert load_target(str(tmp_path / "Windows é.TOML")) == load_target(tmp_path / "unix.toml")
    assert load_target(tmp_path / "unix.toml").name == "Bøard"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"", "core: Field required"),
        (OWN[:30].encode(), "is not TOML"),
        (OWN.encode("utf-16"), "save it as UTF-8"),
        (OWN.replace("m4", "m0").encode(), "core: Input should be"),
        (OWN.replace("flash_bytes", "flash").encode(), "flash: Extra inputs"),
        (b"#" * 2_000_000, "too large"),
    ],
    ids=["missing", "empty", "truncated", "utf-16", "core", "key", "large"],
)
def test_a_bad_target_file_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "t.toml").write_bytes(content)
    assert message in refused(
        "export", "--preset", "fastenhancer_t", "--target", tmp_path / "t.toml", "-o", tmp_path / "b"
    )
