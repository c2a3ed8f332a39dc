"""The protocol on a line with faults, between the real agent on QEMU's UART and the real runner."""

import itertools
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgekit.errors import CheckError, InputError
from edgekit.runners import BoardRunner, HostRunner, link
from edgekit.verify.exactness import from_start, same_network
from tests.board.bench import END, edited, terminal_pair


def noise(runner, frames):
    rng = np.random.default_rng(0)
    return {name: rng.uniform(-1, 1, (frames, *runner.inputs[name].shape)) for name in runner.signal_inputs}


def in_turn(*faults):
    """Applies the next fault to each frame, and none once they are used up."""
    remaining = itertools.chain(faults, itertools.repeat(intact))
    return lambda frame: next(remaining)(frame)


def intact(frame):
    return frame


def flipped(frame):
    return frame[:12] + bytes([frame[12] ^ 4]) + frame[13:]


SELFTEST_ANSWER = b"\x81"
LOSSES = [flipped, lambda frame: frame[:9] + frame[10:], lambda frame: b"", lambda frame: END + bytes(5000) + frame[1:]]
HARMLESS = [lambda frame: frame * 2, lambda frame: b"log: \xdb\r\n" + frame]


@given(st.lists(st.sampled_from([0xC0, 0xDB, 0xDC, 0xDD, 0]), min_size=8).map(bytes))
def test_any_packet_passes_through_a_frame(packet):
    frame = link.framed(packet)
    assert frame.count(END) == 2 and link.unframed(frame[1:-1]) == packet
    assert link.unframed(frame[1:-2]) is None


def test_faults_in_both_directions_change_no_result(model, board):
    """The model has states, so a request that ran twice or not at all would show in every later frame."""
    host = HostRunner(model.c_sources)
    frames = noise(host, 30)
    assert host.state_pairs
    with BoardRunner(model.c_sources, board.port, 1_000_000) as runner:
        assert runner.selftest() == 0
        spaced = [step for fault in LOSSES + HARMLESS for step in (intact, intact, fault)]
        board.to_board, board.to_desktop = in_turn(*spaced), in_turn(*[intact] * 14, *spaced)
        assert same_network(runner, from_start(host, frames), frames)[0] == "pass"
        assert runner.link.repeats >= 2 * len(LOSSES) - 1


def test_a_reset_is_noticed_and_the_next_run_works(model, board):
    with BoardRunner(model.c_sources, board.port) as runner:
        assert runner.selftest() == 0
        board.to_board = in_turn(*[intact] * 4, lambda frame: board.reset() or b"")
        with pytest.raises(CheckError, match="was reset during the run"):
            runner.run(noise(runner, 50))
    with BoardRunner(model.c_sources, board.port) as runner:
        assert runner.selftest() == 0


def test_a_board_that_stops_is_told_from_one_that_never_answered(model, board, impatient):
    with BoardRunner(model.c_sources, board.port) as runner:
        assert runner.selftest() == 0
        impatient()
        board.power_off()
        with pytest.raises(CheckError, match="stopped answering"):
            runner.run(noise(runner, 1))
    with (
        terminal_pair() as (_, port),
        BoardRunner(model.c_sources, port) as runner,
        pytest.raises(CheckError, match="Nothing answers"),
    ):
        runner.selftest()


def test_an_echo_is_no_answer(model, board, impatient):
    with BoardRunner(model.c_sources, board.port) as runner:
        assert runner.selftest() == 0
        impatient()
        requests = []
        board.to_board = lambda frame: requests.append(frame) or frame
        board.to_desktop = lambda frame: requests[-1]
        with pytest.raises(CheckError, match="no undamaged answer"):
            runner.selftest()


def test_another_version_of_the_protocol_is_named(model, board, monkeypatch):
    monkeypatch.setattr(link, "VERSION", 2)
    with BoardRunner(model.c_sources, board.port) as runner, pytest.raises(CheckError, match="speaks version 1"):
        runner.selftest()


def test_the_agent_refuses_what_it_does_not_know_and_goes_on(model, board):
    with BoardRunner(model.c_sources, board.port) as runner:
        assert runner.selftest() == 0
        for edit in (lambda packet: packet + b"x", lambda packet: packet[:1] + b"\x63" + packet[2:]):
            board.to_board = edited(edit)
            board.to_desktop = edited(lambda packet: packet[:1] + SELFTEST_ANSWER + packet[2:])
            with pytest.raises(CheckError, match="does not answer as this bundle's would"):
                runner.selftest()
        board.to_board = board.to_desktop = intact
        assert runner.selftest() == 0


def test_a_pulled_cable_and_a_port_in_use_are_named(model):
    far, near = os.openpty()
    with BoardRunner(model.c_sources, os.ttyname(near)) as runner:
        with pytest.raises(InputError, match="no other program has it open"):
            BoardRunner(model.c_sources, os.ttyname(near))
        os.close(far)
        os.close(near)
        with pytest.raises(CheckError, match="broke"):
            runner.selftest()
