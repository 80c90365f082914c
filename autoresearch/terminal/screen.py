"""Takes over the terminal for `status --watch`, and restores it afterwards."""

import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self, TextIO

from rich.console import Console, Group
from rich.live import Live

from autoresearch.record.run import Record
from autoresearch.terminal.board import Board

_CONTROL_C, _CONTROL_Z = b"\x03", b"\x1a"
_LOCAL_MODES = 3  # in what termios.tcgetattr returns


class Screen:
    def __init__(self, stream: TextIO, record: Record) -> None:
        self._stream, self._console = stream, Console(file=stream, force_terminal=True)
        self._live = Live(
            console=self._console,
            screen=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._held = ExitStack()
        self._record = record
        self._board = Board(record, ascii_only=self._console.options.ascii_only)
        self._keyboard: int | None = None
        self._drawn: object = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, termios.error):  # the terminal may have gone
            self._held.close()

    def update(self) -> bool:
        """Redraw and read the keyboard. Returns False once the user has quit or the terminal has closed."""
        if not self._live.is_started:
            self._keyboard = self._held.enter_context(_keyboard())
            self._held.enter_context(self._live)
        try:
            self._draw()
            return self._handle_keys(self._keys())
        except OSError:
            return False

    def _draw(self) -> None:
        columns, lines = os.get_terminal_size(self._stream.fileno())
        size, now = (columns or 80, lines or 24), time.time()
        moment = size, int(now), len(self._record.entries)
        if moment != self._drawn:
            self._drawn, self._console.size = moment, size
            self._live.update(Group(*self._board.lines(*size, now)), refresh=True)
            time.sleep(0.15)  # so that a quick run is not drawn more than four times a second

    def _keys(self) -> bytes:
        if self._keyboard is None or not select.select([self._keyboard], [], [], 0)[0]:
            return b""
        return os.read(self._keyboard, 1024)

    def _handle_keys(self, keys: bytes) -> bool:
        if _CONTROL_C in keys:
            raise KeyboardInterrupt
        if _CONTROL_Z in keys:
            self._held.close()
            self._drawn = None
            os.killpg(os.getpgrp(), signal.SIGTSTP)  # as the terminal would have
        return keys.lower() != b"q"  # q alone, since a function key or a paste may contain one


@contextmanager
def _keyboard() -> Iterator[int | None]:
    """Read keys one by one, without echo. Ctrl-C and Ctrl-Z arrive as keys, so the settings are always restored."""
    try:
        keyboard = sys.stdin.fileno()
        before = termios.tcgetattr(keyboard)
        ours = _in_foreground(keyboard)
    except (OSError, ValueError, termios.error):
        ours = False
    if not ours:
        yield None
        return
    try:
        tty.setcbreak(keyboard, termios.TCSANOW)
        modes = termios.tcgetattr(keyboard)
        modes[_LOCAL_MODES] &= ~termios.ISIG
        termios.tcsetattr(keyboard, termios.TCSANOW, modes)
        yield keyboard
    finally:
        termios.tcsetattr(keyboard, termios.TCSAFLUSH, before)


def _in_foreground(terminal: int) -> bool:
    """A job in the background would be stopped for touching its terminal's settings."""
    with suppress(OSError):
        return os.tcgetpgrp(terminal) == os.getpgrp()
    return True
