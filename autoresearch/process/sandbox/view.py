"""The file system as one kind of job sees it: a mount namespace, and the Landlock rules that go with it.

Both take long to make, so a view serves again for as long as a new one would be the same. A job cannot change
its mounts. It can write to the layers over the caches and to /dev/shm, and that ends the view.
"""

import os
import select
import socket
import stat
from contextlib import ExitStack, suppress

from autoresearch.process.sandbox import landlock, namespaces
from autoresearch.process.sandbox.access import SHARED_MEMORY, Access, Level, Sandbox, above
from autoresearch.process.sandbox.forks import Fork

_MOUNT_TABLE = "/proc/self/mountinfo"
_MOST_DESCRIPTORS = 253  # that one message can carry


class View:
    def __init__(self, sandbox: Sandbox, access: Access) -> None:
        self._made_for = (sandbox, access)
        self.network = access.network
        access.clear_top_layer()
        parts = {path: access.parts(path) for path in access.private}
        closed = [*access.read, *access.hidden]
        self._paths = {*access.write, *access.copies.values(), *access.layers, *closed, *landlock.SERVICES}
        self._paths.update(folder for path in closed for folder in above(path))
        self._paths.update(folder for upper, _, lower in parts.values() for folder in (upper, *lower))
        with ExitStack() as opened:
            # First, so that a change while it is being made is noticed too.
            machines_table = opened.enter_context(open(_MOUNT_TABLE, "rb", buffering=0)).fileno()
            self._when_made = self._surroundings()
            rules = access.rules()
            mounts = namespaces.plan(access, rules)
            self.handles = _build(access, mounts, parts, opened)
            self.ruleset = landlock.ruleset(sandbox, access, rules, self.handles.root)
            opened.callback(os.close, self.ruleset)
            # A table is flagged when it changes. The view's does if something under a mask is replaced.
            self._tables = select.poll()
            for table in (machines_table, self.handles.table):
                self._tables.register(table, select.POLLPRI)
            self._stores: list[str | int] = [upper for upper, _, _ in parts.values()]
            self._stores.append(self.handles.shared_memory)
            self._when_new = list(map(_condition, self._stores))
            # The way to a mount inside a store is made of folders that can be neither watched nor refreshed.
            self._spoilt = any(
                path.startswith(f"{top}/") for path in mounts for top in (*parts, SHARED_MEMORY)
            )
            self._opened = opened.pop_all()

    def fits(self, sandbox: Sandbox, access: Access) -> bool:
        """Whether a new view would be the same."""
        self._spoilt = self._spoilt or bool(self._tables.poll(0))
        return (
            not self._spoilt
            and (sandbox, access) == self._made_for
            and self._surroundings() == self._when_made
        )

    def untouched(self) -> bool:
        """Whether the last job left nothing in it."""
        with suppress(OSError):
            return not self._spoilt and self._when_new == list(map(_condition, self._stores))
        return False

    def close(self) -> None:
        self._opened.close()

    def _surroundings(self) -> object:
        listings = [os.stat(folder).st_ctime_ns for folder in landlock.LISTED]
        return list(map(identity, self._paths)), listings, namespaces.memory_is_shared()


def identity(path: str) -> object:
    """Changes when `path` comes to name something else, since a mount or a rule keeps an inode's number taken."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    # A mount covers one name of a file, and another could take its place.
    return status.st_dev, status.st_ino, stat.S_ISDIR(status.st_mode) or status.st_nlink


def _condition(folder: str | int) -> object:
    status = os.stat(folder)
    attributes = []
    with suppress(OSError):  # not every file system has them
        attributes = os.listxattr(folder)
    owners, times = (status.st_uid, status.st_gid), (status.st_mtime_ns, status.st_ctime_ns)
    return status.st_mode, owners, times, attributes, os.listdir(folder)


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
