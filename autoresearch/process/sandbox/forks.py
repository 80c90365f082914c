"""A fork that sets up part of a sandbox, and says how that went."""

import errno
import gc
import marshal
import mmap
import os
import signal
import socket
from collections.abc import Callable
from typing import Any

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS)


class NotConfined(Exception):
    """The sandbox could not be set up, so the process was not started."""

    def __init__(self, cause: str, on_disk: bool = False) -> None:
        super().__init__(cause)
        self.on_disk = on_disk

    @classmethod
    def because(cls, error: OSError) -> "NotConfined":
        return cls(str(error)[:900], bool(error.filename and error.errno in _DISK_FAULTS))


class Fork:
    """Calls `work` in a child. `channel` joins the two, and closes when either execs or ends."""

    def __init__(self, work: Callable[["Fork"], None]) -> None:
        self._page = mmap.mmap(-1, mmap.PAGESIZE)
        self.channel, childs = socket.socketpair()
        with childs:
            self.pid = os.fork()
            if not self.pid:
                self._be_child(work, childs)

    def _be_child(self, work: Callable[["Fork"], None], channel: socket.socket) -> None:
        try:
            gc.disable()  # a collection would copy every page, and close descriptors that are no longer its own
            signal.set_wakeup_fd(-1)
            self.channel.close()
            self.channel = channel
            work(self)
        except OSError as error:
            failure = NotConfined.because(error)
            self._page[:] = marshal.dumps((False, (str(failure), failure.on_disk))).ljust(mmap.PAGESIZE)
        finally:
            os._exit(1)

    def report(self, value: Any) -> None:
        """In the child. A later report replaces an earlier one."""
        data = marshal.dumps((True, value))
        self._page[: len(data)] = data

    def reported(self) -> Any:
        """In the parent, once the channel has closed."""
        worked, value = marshal.loads(self._page) if self._page[0] else (False, ["an unexpected error"])
        if not worked:
            raise NotConfined(*value)
        return value

    def release(self) -> None:
        self.channel.close()
        self._page.close()

    def end(self) -> None:
        self.release()
        os.kill(self.pid, signal.SIGKILL)  # it has not been reaped, so the id is still its own
        os.waitpid(self.pid, 0)
