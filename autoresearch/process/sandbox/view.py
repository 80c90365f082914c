"""The file system as a job sees it: a mount namespace, which serves again for as long as it is as good as new.

A job cannot change its mounts. It can only write to the layers over the caches and to /dev/shm, and a view
in which it has done so is never used again.
"""

import os
import select
import socket
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from autoresearch import files
from autoresearch.process.sandbox import namespaces
from autoresearch.process.sandbox.access import SHARED_MEMORY, Access, Level
from autoresearch.process.sandbox.forks import Fork

_MOUNT_TABLE = "/proc/self/mountinfo"
_MOST_DESCRIPTORS = 253  # that one message can carry


class View:
    def __init__(self, access: Access, mounts: dict[str, Level]) -> None:
        access.clear_top_layer()
        private = [path for path, level in mounts.items() if level == Level.PRIVATE]
        parts = {path: access.parts(path) for path in private}
        self._watched = [*mounts, *access.copies.values(), *access.layers[:1]]
        self._watched += [folder for upper, _, lower in parts.values() for folder in (upper, *lower)]
        self._made_for = self._circumstances(access, mounts)
        with ExitStack() as opened:
            machines_table = opened.enter_context(open(_MOUNT_TABLE, "rb", buffering=0)).fileno()
            self.handles = _build(access, mounts, parts, opened)
            # A table is flagged when it changes. Ours does if a file under a mask is replaced.
            self._tables = select.poll()
            for table in (machines_table, self.handles.table):
                self._tables.register(table, select.POLLPRI)
            self._stores: list[str | int] = [upper for upper, _, _ in parts.values()]
            self._stores.append(self.handles.shared_memory)
            self._when_new = list(map(_condition, self._stores))
            # The way to a mount inside a store is made of folders that can be neither watched nor refreshed.
            stores = [*private, SHARED_MEMORY]
            self._spoilt = any(path.startswith(f"{store}/") for path in mounts for store in stores)
            self._opened = opened.pop_all()

    def fits(self, access: Access, mounts: dict[str, Level]) -> bool:
        """Whether a new view would be the same."""
        self._spoilt = self._spoilt or bool(self._tables.poll(0))
        return not self._spoilt and self._made_for == self._circumstances(access, mounts)

    def untouched(self) -> bool:
        """Whether the last job left nothing in it."""
        with suppress(OSError):
            return not self._spoilt and self._when_new == list(map(_condition, self._stores))
        return False

    def close(self) -> None:
        self._opened.close()

    def _circumstances(self, access: Access, mounts: dict[str, Level]) -> object:
        return mounts, access.layers, access.copies, identities(self._watched), namespaces.memory_is_shared()


def identities(paths: Iterable[str]) -> list[tuple[int, ...]]:
    """What changes when a path comes to name something else. What is mounted keeps its inode's number taken."""
    found: list[tuple[int, ...]] = []
    for path in paths:
        try:
            status = os.lstat(path)
        except OSError:
            found.append(())
        else:  # a file may have two names, of which a mount covers one
            is_folder = stat.S_ISDIR(status.st_mode)
            found.append((status.st_dev, status.st_ino, 0 if is_folder else status.st_ctime_ns))
    return found


def _condition(folder: str | int) -> object:
    status = os.stat(folder)
    attributes = []
    with suppress(OSError):  # not every file system has them
        attributes = os.listxattr(folder)
    owners, times = (status.st_uid, status.st_gid), (status.st_mtime_ns, status.st_ctime_ns)
    return files.fingerprint(status), owners, times, attributes, os.listdir(folder)


def _build(
    access: Access, mounts: dict[str, Level], parts: dict[str, namespaces.Parts], opened: ExitStack
) -> namespaces.Handles:
    def work(child: Fork) -> None:
        *single, overlays = namespaces.build(mounts, parts, access.copies)
        socket.send_fds(child.channel, [b"."], [*single, *overlays])
        child.report(None)

    builder = Fork(work)
    try:
        descriptors = socket.recv_fds(builder.channel, 1, _MOST_DESCRIPTORS)[1]
        for descriptor in descriptors:
            opened.callback(os.close, descriptor)
            os.set_inheritable(descriptor, False)
        builder.channel.recv(1)
        builder.reported()
    finally:
        builder.end()
    users, namespace, root, table, shared_memory, *overlays = descriptors
    return namespaces.Handles(users, namespace, root, table, shared_memory, overlays)
