"""What Landlock cannot do: cut the network but for loopback, hide names, freeze modes, and lend caches."""

import fcntl
import os
import socket
import struct
from contextlib import suppress

from autoresearch.files import within
from autoresearch.process.sandbox.access import SHARED_MEMORY, Access, Level
from autoresearch.process.sandbox.kernel import call

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_MS_REC, _MS_SLAVE, _DETACH = 0x4000, 0x80000, 2
_CWD, _EMPTY_PATH, _RECURSIVE = -100, 0x1000, 0x8000
_CLONE, _FROM_DESCRIPTOR = 1, 4
_READ_ONLY, _NO_DEVICES = 1, 4
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

# Root could set the kernel to run a program outside the sandbox.
_KERNEL_SETTINGS = ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus")


def enter(access: Access, rules: dict[str, Level]) -> None:
    privileged = _unshare(_NEW_MOUNTS | _NEW_IPC | (0 if access.network else _NEW_NETWORK))
    if not access.network:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    call("mount", None, "/", None, _MS_REC | _MS_SLAVE, None)

    writable = [path for path, level in rules.items() if level > Level.READ]
    if access.area and not any(within(access.area, path) for path in writable):
        # Files cannot be renamed from one mount to another. Landlock still tells the area's parts apart.
        inside = [path for path in writable if within(path, access.area)]
        rules = {path: level for path, level in rules.items() if path not in inside}
        rules[access.area] = Level.WRITE
    settings = filter(os.path.exists, _KERNEL_SETTINGS if os.geteuid() == 0 else ())
    rules = {"/proc": Level.WRITE} | dict.fromkeys(settings, Level.READ) | rules

    # Each part is copied from the machine's own tree, before any is put in place.
    mounts = {SHARED_MEMORY: _shared_memory(privileged)} if os.path.isdir(SHARED_MEMORY) else {}
    for path, level in rules.items():
        if level == Level.HIDDEN:
            mounts[path] = _mask(path)
        elif level == Level.PRIVATE:
            parts = access.parts(path)
            try:
                mounts[path] = _overlay(path, *parts, privileged)
            except OSError:  # not every file system can lie below one
                mounts[path] = _copy(path, _READ_ONLY)
        elif path != "/":
            mounts[path] = _copy(access.copies.get(path, path), 0 if level == Level.WRITE else _READ_ONLY)
    folders = {path for path in mounts if os.path.isdir(path)}
    if rules["/"] != Level.WRITE:
        _restrict(_CWD, "/", _READ_ONLY, _RECURSIVE)
    for path in sorted(mounts):
        if not os.path.lexists(path):  # under a mask
            os.makedirs(path if path in folders else os.path.dirname(path), exist_ok=True)
            if path not in folders:
                open(path, "xb").close()
        call("move_mount", mounts[path], "", _CWD, path, _FROM_DESCRIPTOR)
    for path in folders:
        if rules.get(path) == Level.HIDDEN:
            _restrict(mounts[path], "", _READ_ONLY, _EMPTY_PATH)


def _unshare(kinds: int) -> bool:
    """Whether that took no user namespace."""
    user, group = os.geteuid(), os.getegid()
    with suppress(PermissionError):
        call("unshare", kinds)
        return True
    call("unshare", kinds | _NEW_USER)
    for name, line in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(line)
    return False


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
    return _new("overlay", path, f"{options},index=off,volatile" + ("" if privileged else ",userxattr"))


def _shared_memory(privileged: bool) -> int:
    """The job's own, in memory. What the machine's holds, such as a data set, shows through."""
    occupied, machines = bool(os.listdir(SHARED_MEMORY)), _handle(SHARED_MEMORY)
    if occupied:
        call("mount", "tmpfs", SHARED_MEMORY, "tmpfs", 0, None)
        try:
            upper, work = f"{SHARED_MEMORY}/upper", f"{SHARED_MEMORY}/work"
            os.mkdir(upper)
            os.mkdir(work)
            os.chmod(upper, 0o1777)
            with suppress(OSError):
                return _overlay(SHARED_MEMORY, upper, work, [machines], privileged)
        finally:
            call("umount2", SHARED_MEMORY, _DETACH)
    return _new("tmpfs", SHARED_MEMORY, "mode=1777")
