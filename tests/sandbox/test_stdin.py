import os
import pty

import pytest

from bisect_perf.errors import UserError
from bisect_perf.sandbox import stdin

ECHO = "import sys\nprint(repr(sys.stdin.read()))"


@pytest.fixture
def pipe(monkeypatch):
    monkeypatch.setattr(stdin, "SILENCE_SECONDS", 0.05)
    source, sink = os.pipe()
    with open(source, "rb") as source, open(sink, "wb", buffering=0) as sink:
        yield source.fileno(), sink


def test_a_file_from_where_it_stands_and_without_moving_it(desk):
    with desk.write("data", "skip rows").open("rb", buffering=0) as file:
        file.seek(5)
        desk.script(ECHO, stdin=file.fileno())

        assert [desk.first(), desk.again(), file.tell()] == ["'rows'", "'rows'", 5]


def test_a_pipe_whose_input_comes_after_the_start(desk, pipe):
    desk.script(ECHO, stdin=pipe[0])
    pipe[1].write(b"rows")
    pipe[1].close()

    assert [desk.first(), desk.again()] == ["'rows'"] * 2
    assert "<stdin>" in desk.sandbox.inputs.new_digests()


def test_a_silent_pipe_is_not_waited_for_unless_it_is_read(desk, pipe, monkeypatch):
    monkeypatch.setattr(stdin, "SILENCE_SECONDS", 3600)

    assert desk.script("print(1)", stdin=pipe[0]).first() == "1"


def test_input_that_comes_too_late_is_an_error(desk, pipe):
    assert desk.script(ECHO, stdin=pipe[0]).first() == "''"
    pipe[1].write(b"rows")

    with pytest.raises(UserError, match="More standard input"):
        desk.again()


def test_a_terminal_gives_no_input(desk):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"typed ahead\n")

    assert desk.script(ECHO, stdin=terminal).first() == "''"
    os.close(keyboard), os.close(terminal)
