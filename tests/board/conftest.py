import pytest

from edgekit.runners import link
from tests.board.bench import build_firmware, running
from tests.firmware.building import M4, M55
from tests.firmware.conftest import small  # noqa: F401 (a fixture)


@pytest.fixture(scope="session")
def model(small):  # noqa: F811
    """A small bundle that has only the tensor interface."""
    return small()


@pytest.fixture
def board(model, shared):
    """An emulated Cortex-M4 that runs the agent of `model`, with a lap for each layer."""
    folder = shared("board-model", lambda path: build_firmware(model, path, M4, "-O1", "-DEK_PROFILE"))
    with running(folder / "program.elf", M4) as bench:
        yield bench


@pytest.fixture
def enhancer_board(bundle, shared, request):
    """An emulated Cortex-M55 that runs the agent of the main bundle. A test may give it a further compiler flag."""
    flag = getattr(request, "param", "-O2")
    folder = shared(f"board-enhancer{flag}", lambda path: build_firmware(bundle, path, M55, "-O2", flag))
    with running(folder / "program.elf", M55) as bench:
        yield bench


@pytest.fixture
def impatient(monkeypatch):
    """Call it to make the tool give up soon, where no answer will come."""
    return lambda: monkeypatch.setattr(link, "_ATTEMPTS", 2)
