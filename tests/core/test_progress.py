import io

import pytest

from meanwidth.core import progress

NOTEBOOK, TERMINAL = {"__module__": "ipykernel.iostream"}, {"isatty": lambda self: True}


def shown_on(attributes, monkeypatch):
    stream = type("Stream", (io.StringIO,), attributes)()
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.progress("Fitting", 4) as report, progress.progress("Inner") as inner:
        inner()
        report(3, note="risk 2")
    return stream.getvalue()


@pytest.mark.parametrize("attributes", [NOTEBOOK, TERMINAL])
def test_one_line_is_shown_and_wiped_at_the_end(attributes, monkeypatch):
    shown, wiped = filter(None, shown_on(attributes, monkeypatch).split("\r"))
    assert shown.startswith("Fitting: 3 of 4") and shown.endswith("risk 2")
    assert wiped == " " * len(shown)


def test_a_log_file_gets_nothing(monkeypatch):
    assert not shown_on({}, monkeypatch)
