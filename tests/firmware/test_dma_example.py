"""examples/dma.c on the emulator, under interrupts that use the floating-point and vector registers."""

from pathlib import Path

import numpy as np
import pytest

from edgekit.audio.files import to_pcm16
from edgekit.audio.samples import sample_audio
from edgekit.runners.host import HostRunner, HostStream
from tests.firmware.building import M4, M55, build, run
from tests.firmware.streaming import delayed

RATE, BLOCK, BLOCKS = 48000, 480, 24
DRIVER = Path(__file__).with_name("dma_driver.c")


@pytest.mark.parametrize(("core", "period"), [(M55, 5003), (M4, 17509)])
def test_the_task_plays_the_hosts_samples_and_reports_overruns(net, tmp_path, core, period):
    microphone = to_pcm16(sample_audio(RATE))[RATE // 2 + 16 * BLOCK :][: BLOCKS * BLOCK].astype("<i4") << 16
    frames = np.stack([microphone, ~microphone], axis=1)
    image = build([net], [net.path / "examples/dma.c", DRIVER], tmp_path, core, ["-O2", "-std=gnu17"])

    def played(period):
        words = np.frombuffer(run(image, core, np.array([BLOCKS, period], "<u4").tobytes() + frames.tobytes()), "<i4")
        return words[:-3].reshape(-1, 2), *words[-3:]

    heard, preemptions, speaking_blocks, overruns = played(period)
    expected = np.rint(HostStream(HostRunner(net.c_sources), RATE, BLOCK).process(microphone / 2.0**31) * 2.0**31)
    assert np.abs(expected).max() > 1000 << 16
    np.testing.assert_array_equal(heard, np.stack([delayed(expected, 2 * BLOCK)] * 2, axis=1))
    assert preemptions > 1000 and 0 < speaking_blocks < BLOCKS and overruns == 0

    *_, overruns = played(period // 5)
    assert overruns > 0
