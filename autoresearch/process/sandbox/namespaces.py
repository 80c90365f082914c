"""What Landlock cannot do: cut the network but for loopback, hide names, freeze modes, and lend caches."""

import fcntl
import os
import socket
import struct
from contextlib import suppress
from typing import NamedTuple

from autoresearch.process.sandbox.access import SHARED_MEMORY, Access, Level
from autoresearch.process.sandbox.kernel import call
from autoresearch.util.files import within

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_MS_REC, _MS_SLAVE, _DETACH = 0x4000, 0x80000, 2
_CWD, _EMPTY_PATH, _RECURSIVE = -100, 0x1000, 0x8000
_CLONE, _FROM_DESCRIPTOR = 1, 4
_PICK_DESCRIPTOR, _RECONFIGURE = 8, 7
_READ_ONLY, _NO_DEVICES = 1, 4
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

# Root could set the kernel to run a program outside the sandbox.
_KERNEL_SETTINGS = ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus")

Parts = tuple[str, str, list[str]]  # of an overlay: its upper and work folders, and those below


class Handles(NamedTuple):
    """Descriptors that keep a mount namespace alive, and lead back into it."""

    users: int  # the user namespace that owns it
    namespace: int
    root: int
    table: int  # its mountinfo
    shared_memory: int  # the folder that takes the writes to /dev/shm
    overlays: list[int]


def plan(access: Access, rules: dict[str, Level]) -> dict[str, Level]:
    """The rules that take a mount."""
    writable = [path for path, level in rules.items() if level > Level.READ]
    if not access.area or any(within(access.area, path) for path in writable):
        return rules
    # Files cannot be renamed from one mount to another. Landlock still tells the area's parts apart.
    inside = [path for path in writable if within(path, access.area)]
    return {path: level for path, level in rules.items() if path not in inside} | {access.area: Level.WRITE}


def build(rules: dict[str, Level], parts: dict[str, Parts], copies: dict[str, str]) -> Handles:
    """Move this process into a new mount namespace."""
    try:
        call("unshare", _NEW_MOUNTS)
        privileged = True
    except PermissionError:
        _unshare_as_user(_NEW_MOUNTS)
        privileged = False
    call("mount", None, "/", None, _MS_REC | _MS_SLAVE, None)
    settings = filter(os.path.exists, _KERNEL_SETTINGS if os.geteuid() == 0 else ())
    rules = {"/proc": Level.WRITE} | dict.fromkeys(settings, Level.READ) | rules

    # Each part is copied from the machine's own tree, before any is put in place.
    mounts: dict[str, int] = {}
    overlays: list[int] = []
    if os.path.isdir(SHARED_MEMORY) and SHARED_MEMORY not in rules:
        mounts[SHARED_MEMORY], shared_memory = _shared_memory(privileged, overlays)
    else:
        shared_memory = _opened(_new("tmpfs", "/dev", ""))  # which stays empty
    for path, level in rules.items():
        if level == Level.HIDDEN:
            mounts[path] = _mask(path)
        elif level == Level.PRIVATE:
            try:
                mounts[path] = _overlay(path, *parts[path], privileged)
                overlays.append(mounts[path])
            except OSError:  # not every file system can lie below one
                mounts[path] = _copy(path, _READ_ONLY)
        elif path != "/":
            mounts[path] = _copy(copies.get(path, path), 0 if level == Level.WRITE else _READ_ONLY)
    _attach(mounts, rules)
    users, namespace, root, table = (
        os.open(path, os.O_PATH if path == "/" else os.O_RDONLY)
        for path in ("/proc/self/ns/user", "/proc/self/ns/mnt", "/", "/proc/self/mountinfo")
    )
    return Handles(users, namespace, root, table, shared_memory, overlays)


def _attach(mounts: dict[str, int], rules: dict[str, Level]) -> None:
    folders = {path for path in mounts if os.path.isdir(path)}
    if rules["/"] != Level.WRITE:
        _restrict(_CWD, "/", _READ_ONLY, _RECURSIVE)
    for path in sorted(mounts):
        if not os.path.lexists(path):  # under a mask
            if rules.get(path) == Level.HIDDEN:  # or removed just now
                folders.discard(path)
                continue
            os.makedirs(path if path in folders else os.path.dirname(path), exist_ok=True)
            if path not in folders:
                open(path, "xb").close()
        call("move_mount", mounts[path], "", _CWD, path, _FROM_DESCRIPTOR)
    for path in folders:
        if rules.get(path) == Level.HIDDEN:
            _restrict(mounts[path], "", _READ_ONLY, _EMPTY_PATH)


def enter(handles: Handles, network: bool) -> None:
    """Move this process into a namespace that was built before, and into new ones of every other kind."""
    privileged = os.path.samestat(os.fstat(handles.users), os.stat("/proc/self/ns/user"))
    if not privileged:
        call("setns", handles.users, _NEW_USER)
    call("setns", handles.namespace, _NEW_MOUNTS)
    os.fchdir(handles.root)
    os.chroot(".")  # setns leads out of a chroot
    for overlay in handles.overlays:
        # An overlay remembers what it found below. Reconfiguring a file system makes the kernel forget that.
        call("fsconfig", call("fspick", overlay, "", _PICK_DESCRIPTOR), _RECONFIGURE, None, None, 0)
    kinds = _NEW_IPC | (0 if network else _NEW_NETWORK)
    if privileged:
        call("unshare", kinds)
    else:  # a user namespace has keyrings, so each job gets its own
        _unshare_as_user(kinds)
    if not network:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _unshare_as_user(kinds: int) -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", kinds | _NEW_USER)
    for name, line in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(line.encode())


def _restrict(descriptor: int, path: str, attributes: int, flags: int) -> None:
    call("mount_setattr", descriptor, path, flags, struct.pack("=4Q", attributes, 0, 0, 0), 32)


def _copy(path: str, attributes: int = 0) -> int:
    mount = call("open_tree", _CWD, path, _CLONE | os.O_CLOEXEC | _RECURSIVE)
    if attributes:
        _restrict(mount, "", attributes, _EMPTY_PATH | _RECURSIVE)
    return mount


def _new(kind: str, path: str, options: str) -> int:
    call("mount", kind, path, kind, 0, options)
    mount = _copy(path)
    call("umount2", path, _DETACH)
    return mount


def _mask(path: str) -> int:
    """An empty folder; or a device that nobody may open, not even root."""
    if os.path.isdir(path):
        return _new("tmpfs", path, "mode=0700")
    return _copy(os.devnull, _READ_ONLY | _NO_DEVICES)


def _handle(path: str) -> str:
    """A name for the folder that has no comma or colon, and survives a mount on top of it."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _overlay(path: str, upper: str, work: str, lower: list[str], privileged: bool) -> int:
    options = f"lowerdir={':'.join(map(_handle, lower))},upperdir={_handle(upper)},workdir={_handle(work)}"
    # Without `volatile`, the end of each job would sync the whole disk.
    options += ",index=off,volatile"
    # Either keeps a folder from being renamed, which would show a later job what is hidden in it.
    return _new("overlay", path, options + (",redirect_dir=off" if privileged else ",userxattr"))


def _opened(mount: int) -> int:
    return os.open(".", os.O_RDONLY, dir_fd=mount)


def memory_is_shared() -> bool:
    """Whether the machine's /dev/shm holds anything."""
    with suppress(OSError), os.scandir(SHARED_MEMORY) as entries:
        return any(entries)
    return False


def _shared_memory(privileged: bool, overlays: list[int]) -> tuple[int, int]:
    """The job's own, in memory, and the folder that takes its writes.

    What the machine's holds, such as a data set, shows through an overlay, which is added to `overlays`.
    """
    if memory_is_shared():
        machines = _handle(SHARED_MEMORY)
        call("mount", "tmpfs", SHARED_MEMORY, "tmpfs", 0, None)
        try:
            upper, work = f"{SHARED_MEMORY}/upper", f"{SHARED_MEMORY}/work"
            os.mkdir(upper)
            os.mkdir(work)
            os.chmod(upper, 0o1777)
            with suppress(OSError):
                overlays.append(_overlay(SHARED_MEMORY, upper, work, [machines], privileged))
                return overlays[-1], os.open(upper, os.O_RDONLY)
        finally:
            call("umount2", SHARED_MEMORY, _DETACH)
    mount = _new("tmpfs", SHARED_MEMORY, "mode=1777")
    return mount, _opened(mount)
