"""Ctrl+C never breaks off the starting or the stopping of workers."""

import os
import signal
import subprocess
import sys

import pytest

from dubito.cluster import interrupts


@pytest.fixture(autouse=True)
def at_a_terminal():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mask of signals")
def test_a_press_waits_until_workers_have_started_and_does_not_reach_them():
    child = [sys.executable, "-Sc", "import os, signal; os.kill(os.getpid(), signal.SIGINT)"]
    with pytest.raises(KeyboardInterrupt), interrupts.interrupt_deferred():
        signal.raise_signal(signal.SIGINT)
        status = subprocess.call(child)
    assert status == 0


def test_a_second_press_counts_only_if_stopping_takes_long(monkeypatch):
    def is_heard():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return True
        return False

    with interrupts.interrupt_once():
        assert is_heard() and not is_heard()
        monkeypatch.setattr(interrupts, "_STOPPING_SECONDS", -1)
        assert is_heard()
