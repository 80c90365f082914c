"""Hide known secret values in text and in streams."""

import os
import re

from autoresearch.util import limits

_PREFIX = 12


class Redactor:
    """Replaces each secret by `[hidden NAME]`."""

    def __init__(self, secrets: dict[str, str]) -> None:
        self._names = {os.fsencode(value): name for name, value in secrets.items()}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first))) if secrets else None
        self._held = b""

    def find(self, data: bytes) -> set[str]:
        return {name for value, name in self._names.items() if value in data}

    def hide(self, data: bytes) -> bytes:
        if self._pattern is None:
            return data
        return self._pattern.sub(lambda match: f"[hidden {self._names[match[0]]}]".encode(), data)

    def hide_text(self, text: str) -> str:
        data = self.hide(text.encode(errors="backslashreplace"))
        for value, name in self._names.items():
            # A message may quote a value cut short.
            first, *others = data.split(value[:_PREFIX])
            rests = (other[_common_length(other, value[_PREFIX:]) :] for other in others)
            data = f"[hidden {name}]".encode().join([first, *rests]) if len(value) > _PREFIX else data
        return data.decode(errors="replace")

    def prose(self, text: str) -> str:
        """Hide secrets, and cut the text to the length that is recorded."""
        return self.hide_text(text)[: limits.PROSE_CHARACTERS]

    def feed(self, chunk: bytes) -> bytes:
        """Hide values in a stream, holding back an end that may start one. An empty chunk ends it."""
        data = self._held + chunk
        cut = len(data)
        if chunk and self._pattern:
            for value in self._names:
                start = data.find(value[:1], max(0, len(data) - len(value) + 1))
                while start >= 0 and not value.startswith(data[start:]):
                    start = data.find(value[:1], start + 1)
                cut = min(cut, start) if start >= 0 else cut
            if cut < len(data):
                spans = (match.span() for match in self._pattern.finditer(data))
                cut = next((start for start, end in spans if start < cut < end), cut)
        self._held = data[cut:]
        return self.hide(data[:cut])


def _common_length(one: bytes, other: bytes) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
