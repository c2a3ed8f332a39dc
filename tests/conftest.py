import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from platformdirs import user_cache_path

from tests.needs import require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder with weights/ and audio/, which are not ours to ship."""
    folder = os.environ.get("EDGEKIT_TEST_DATA")
    require(folder and Path(folder).is_dir(), "EDGEKIT_TEST_DATA, the folder of released weights and test audio")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(shared):
    """The workers share a cache that is not the user's own; zig keeps its warm one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZIG_GLOBAL_CACHE_DIR", os.environ.get("ZIG_GLOBAL_CACHE_DIR", str(user_cache_path("zig"))))
        patch.setenv("XDG_CACHE_HOME", str(shared("cache", Path.mkdir)))
        yield


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """`shared(key, make)` gives a path that `make(path)` fills once for all tests and workers. Do not change it."""
    root = tmp_path_factory.getbasetemp()
    root = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "shared"
    root.mkdir(exist_ok=True)

    def get(key, make):
        with FileLock(root / f"{key}.lock"):
            if not (root / key).exists():
                make(root / key)
        return root / key

    return get


@pytest.fixture(scope="session")
def exported(shared):
    """`exported(key, preset, **arguments)` gives that bundle, exported once."""
    from edgekit.bundle.folder import Bundle
    from edgekit.export import export_preset

    def get(key, preset="fastenhancer_t", **arguments):
        return Bundle.open(shared(key, lambda path: export_preset(preset, output=path, **arguments)))

    return get


@pytest.fixture(scope="session")
def bundle(exported):
    """The main job: FastEnhancer-T at int8 with every default, which needs no outside data."""
    return exported("starter", precision="int8")


@pytest.fixture(scope="session")
def released(exported, data):
    """FastEnhancer-T at int8 with upstream's `vd` weights."""
    return exported("released", weights=data / "weights/fastenhancer_t.spec.onnx")


@pytest.fixture(scope="session")
def deepfilternet3(exported, data):
    return exported("deepfilternet3", "deepfilternet3", weights=data / "weights/DeepFilterNet3_onnx.tar.gz")
