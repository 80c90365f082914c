"""What is recorded of a proposer's own words, all of which later briefs may show."""

from collections.abc import Callable, Mapping

from autoresearch.errors import Warn
from autoresearch.util import limits
from autoresearch.util.redaction import Redactor
from autoresearch.util.text import one_line

_LEFT_OUT = "[Left out, since it quotes held-out data.]"


def storable(
    words: Mapping[str, str], redactor: Redactor, quotes_held_out: Callable[[str], bool], warn: Warn
) -> dict[str, str]:
    """Without secrets and bounded. A proposer outside the sandbox may have read held-out data."""
    found = {}
    for name, said in words.items():
        text = redactor.prose(said)
        if quotes_held_out(text):
            warn(f"The text of `{name}` quotes held-out data, so it is not recorded.")
            text = "" if name == "notes" else _LEFT_OUT
        found[name] = one_line(text, limits.NOTE_CHARACTERS) if name == "notes" else text
    return found
