"""Escape a proposer's or an evaluator's text, so that it is never read as Markdown or as a formula."""

import re

from autoresearch.util.text import plain, printable

# Where a spreadsheet may begin a cell: one that expects semicolons or tabs takes no notice of our quotes.
_FORMULA = re.compile(r'(^|[;\t\n])(?=[^\S\n\t]*"*[^\S\n\t]*[-+=@\uff0b\uff0d\uff1d\uff20])')


def spreadsheet(text: str) -> str:
    """With an apostrophe before whatever could be taken for a formula."""
    return _FORMULA.sub(r"\1'", printable(plain(text)))


def markdown(text: str) -> str:
    """On one line, as code: a backslash does not keep a code host from making a link or a mention.

    Bars stand between code spans, since parsers disagree on how a table escapes one inside.
    """
    return "&#124;".join(map(_code, printable(" ".join(plain(text).split())).split("|")))


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text != text.strip("` ") else ""  # a parser removes it
    return f"{fence}{padding}{text}{padding}{fence}" if text.strip() else text
