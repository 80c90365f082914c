"""Hide secrets in a report. All its free text passes through here, since a report is made to be shared."""

from functools import lru_cache
from typing import Any

from autoresearch.evidence import privacy, run_secrets
from autoresearch.proposers.brief import quoting
from autoresearch.record.state import State
from autoresearch.util import text
from autoresearch.util.redaction import Redactor

_MARGIN = 1000  # characters that are scanned beyond a cut, so that a credential across it is still found


class Censor:
    def __init__(self, state: State) -> None:
        values = run_secrets.credential_settings(state) | run_secrets.secret_values(state)
        self._redactor = Redactor(values)
        self.text = lru_cache(1024)(self._text)  # the scan is slow, and logs often repeat

    def _text(self, content: str | None, limit: int, code: bool = False) -> str:
        """Remove secrets and control characters, and cut out the middle if the text is longer than `limit`."""
        known = text.plain(self._redactor.hide_text(content or ""))
        near = quoting.clipped(known, limit + 3 * min(limit, _MARGIN))
        return quoting.prose(privacy.redact_credentials(near, assigned=not code), limit)

    def throughout(self, value: Any, limit: int) -> Any:
        """Censor each string in a JSON value."""
        if isinstance(value, dict):
            return {key: self.throughout(each, limit) for key, each in value.items()}
        if isinstance(value, list):
            return [self.throughout(each, limit) for each in value]
        return self.text(value, limit) if isinstance(value, str) else value
