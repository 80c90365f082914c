"""The lines that frame an edit, as loosely as models write them."""

import re

SEARCH = re.compile(r"\s*(?:<{3,9}|-{7}) ?SEARCH\b[>:]*(?P<name>.*)$", re.I)
DIVIDER = re.compile(r"\s*={4,9}\s*$")
REPLACE = re.compile(r"\s*(?:(?:>{4,9}|\+{7}) ?REPLACE\b.*|>{7}\s*)$", re.I)
FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`]*)$")


def closes(line: str, fence: str) -> bool:
    mark = line.strip()
    return mark.startswith(fence) and not mark.strip(fence[0])


def fenced(content: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    body = content.removesuffix("\n")
    return f"{fence}\n{body}\n{fence}"
