"""Write a report to a file. Its last line holds a digest of the rest, so only an unedited report is ever replaced."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from autoresearch.errors import Declined, InputError
from autoresearch.reports import markdown, page
from autoresearch.util import files
from autoresearch.util.limits import MIB
from autoresearch.views.documents import Document

_RENDERERS: dict[str, Callable[[Document], str]] = {"html": page.render, "markdown": markdown.render}
_SUFFIXES = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}
_FOOTER = re.compile(rb"\n<!-- autoresearch report (sha256:\w+) -->\n\Z")
_LARGEST = 64 * MIB


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"The format of {path} is not known. End the file's name in .html or .md.")
    return _SUFFIXES[path.suffix.lower()]


def require_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not _is_unedited_report(path):
        raise Declined(f"{path} already exists, and is not an unedited report. Name a new file.")


def _is_unedited_report(path: Path) -> bool:
    try:
        if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST:
            return False
        content = path.read_bytes().replace(b"\r\n", b"\n")  # as git may check it out
    except OSError:
        return False
    footer = _FOOTER.search(content)
    return bool(footer and footer[1].decode() == files.digest_bytes(content[: footer.start()]))


def save(report: Document, path: Path) -> None:
    """Replaces the file atomically."""
    body = _RENDERERS[format_of(path)](report).encode()
    require_replaceable(path)
    try:
        files.write_bytes(
            path, body + f"\n<!-- autoresearch report {files.digest_bytes(body)} -->\n".encode()
        )
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file with --output.") from None
