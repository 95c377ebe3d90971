import io
import logging
import sys

import pytest

from forgery_ray import progress


@pytest.fixture
def clock(monkeypatch, caplog):
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    caplog.set_level(logging.INFO, "forgery_ray")
    return now


def report(clock):
    with progress.Progress("images") as shown:
        for clock[0], done, is_final in [(10, 0, False), (15, 100, False), (25, 400, False), (35, 400, True)]:
            if done:
                shown.advance(done, errors=1)
            shown.show(4900, is_final)


def test_a_log_gets_plain_lines(clock, caplog):
    report(clock)
    assert caplog.messages == [
        "Waiting for the workers; 4,900 images to do so far",
        "500 of 4,900 images done, 40.0 a second, 2 errors, still listing",
        "900 of 4,900 images done, 40.0 a second, 3 errors, 0:01:40 left",
    ]


def test_a_terminal_gets_a_bar(clock, caplog, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    report(clock)
    assert "━" in terminal.getvalue()
    assert "900 of 4,900 images done" in terminal.getvalue()
    assert caplog.messages == []
