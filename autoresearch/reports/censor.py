"""Hide secrets in a report. All its free text passes through here, since a report is made to be shared."""

import re
from functools import lru_cache
from typing import Any

from autoresearch.evidence import privacy, run_secrets
from autoresearch.process.capture import HeadAndTail
from autoresearch.proposers.brief import quoting
from autoresearch.record.state import State
from autoresearch.util import limits, text
from autoresearch.util.redaction import Redactor

_MARGIN = 1000  # characters that are scanned beyond a cut, so that a credential across it is still found
# A live log starts over when it is full, which may be in the middle of a key.
_REST_OF_KEY = re.compile(rb"\A(?:(?!BEGIN ).){0,20000}?END [A-Z0-9 ]*PRIVATE KEY", re.S)


class Censor:
    def __init__(self, state: State) -> None:
        self._values = run_secrets.credential_settings(state) | run_secrets.secret_values(state)
        self._redactor = Redactor(self._values)
        self._scan = lru_cache(1024)(privacy.redact_credentials)  # it is slow, and logs often repeat

    def text(self, content: str | None, limit: int, code: bool = False) -> str:
        """Remove secrets and control characters, and cut out the middle if the text is longer than `limit`."""
        if not content:
            return ""
        known = privacy.redact_private_keys(text.plain(self.known(content)))
        near = quoting.clipped(known, limit + 3 * min(limit, _MARGIN))
        return quoting.prose(self._scan(near, assigned=not code), limit)

    def known(self, content: str) -> str:
        """Hide only the values that this run knows to be secret."""
        return self._redactor.hide_text(content)

    def settled(self, log: bytes) -> str:
        """What `text` can judge of a log that is being written. Its unfinished line may hold half a secret."""
        kept = HeadAndTail(limits.LOG_BYTES)
        kept.add(_REST_OF_KEY.sub(b"[hidden Private Key]", log))
        whole = Redactor(self._values).feed(kept.value())
        return text.decode(whole[: max(whole.rfind(b"\n"), whole.rfind(b"\r")) + 1])

    def throughout(self, value: Any, limit: int) -> Any:
        """Censor each string in a JSON value."""
        if isinstance(value, dict):
            return {key: self.throughout(each, limit) for key, each in value.items()}
        if isinstance(value, list):
            return [self.throughout(each, limit) for each in value]
        return self.text(value, limit) if isinstance(value, str) else value
