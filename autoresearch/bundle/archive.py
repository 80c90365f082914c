"""The zip file of a bundle, which anyone may have made. Nothing of it is unpacked to disk."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from autoresearch.bundle import layout
from autoresearch.errors import InputError
from autoresearch.record.database import Damaged
from autoresearch.util.limits import MIB
from autoresearch.util.text import one_line
from autoresearch.util.units import show_bytes

_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError)
_ENCRYPTED = 1


class Archive:
    """It knows which members were never asked for."""

    def __init__(self, packed: zipfile.ZipFile, size: int) -> None:
        self._zip, members = packed, packed.infolist()
        if sum(each.file_size for each in members) > (most := layout.most_unpacked(size)):
            raise Damaged(
                f"it would unpack to more than {show_bytes(most)}, which no bundle of its size does"
            )
        for name, count in Counter(packed.namelist()).items():
            if count > 1 or name.startswith("/") or "\\" in name or ".." in name.split("/"):
                raise Damaged(f"the name {one_line(name)} is there twice, or leads out of the bundle")
        for each in members:  # other methods unpack without a bound
            if (
                each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                or each.flag_bits & _ENCRYPTED
            ):
                raise Damaged(
                    f"{one_line(each.filename)} is encrypted, or packed by another method than deflate"
                )
        self._names = {each.filename for each in members if each.file_size or not each.filename.endswith("/")}
        self.unread = set(self._names)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def chunks(self, name: str) -> Iterator[bytes]:
        if name not in self:
            raise Damaged(f"{one_line(name)} is missing")
        self.unread.discard(name)
        try:
            with self._zip.open(name) as member:
                while chunk := member.read(MIB):
                    yield chunk
        except _UNREADABLE:
            raise Damaged(f"{one_line(name)} was altered, and cannot be unpacked") from None

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def lines(self, name: str) -> Iterator[bytes]:
        return (match[0] for match in re.finditer(rb"[^\n]+", self.read(name)))


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}. Name a bundle, or a run with --run ID.")
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if start != b"PK\3\4":
        raise no_bundle(path, "is not a zip file")
    try:
        return zipfile.ZipFile(path)
    except _UNREADABLE:
        raise Damaged("the zip file was cut short, or its index altered") from None


def no_bundle(path: Path, why: str) -> InputError:
    return InputError(f"{path} {why}, so it is no bundle. `autoresearch report --bundle FILE` writes one.")
