"""Find the edits in a model's reply: SEARCH/REPLACE blocks, whole files in code fences, and unified diffs."""

import re
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

# The lines that frame an edit, as loosely as models write them.
SEARCH = re.compile(r"\s*(?:<{3,9}|-{7}) ?SEARCH\b[>:]*(?P<name>.*)$", re.I)
DIVIDER = re.compile(r"\s*={4,9}\s*$")
REPLACE = re.compile(r"\s*(?:(?:>{4,9}|\+{7}) ?REPLACE\b.*|>{7}\s*)$", re.I)
FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`]*)$")
_LABEL = re.compile(
    r"^(?:(?:new|updated|modified|edit|create|in)\b ?)?(?:file ?name|file ?path|file|path)?[:= ]+", re.I
)
_PATH = re.compile(r"[^\s`*<>|\"'(),;=]*(?:\.[A-Za-z]\w*|/[^\s`*<>|\"'(),;=]+)")
_COMMENT = re.compile(r"\s*(?:#|//|--|;|/\*|<!--)(?!!)(.*?)(?:\*/|-->)?$")
_NOT_A_FILE = ("bash", "sh", "shell", "console", "output")
_LONGEST_NAME = 500


@dataclass
class UnusableReply(Exception):
    """The reply cannot be applied. `detail` is worded for the model."""

    detail: str
    doubted: str | None = None  # a file that looked partial, and is accepted if the model sends it again


def closes(line: str, fence: str) -> bool:
    mark = line.strip()
    return mark.startswith(fence) and not mark.strip(fence[0])


def fenced(content: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    body = content.removesuffix("\n")
    return f"{fence}\n{body}\n{fence}"


@dataclass(frozen=True)
class Replacement:
    """A SEARCH/REPLACE block. It has several `splits` if its text has a line that looks like the divider."""

    path: str | None
    splits: list[tuple[list[str], list[str]]]  # what to search for, and what to put there


@dataclass(frozen=True)
class WholeFile:
    """A code fence, which may be a file's new content."""

    path: str | None
    content: str
    named: bool  # its path is on a line of its own, and not just mentioned in a sentence
    language: str = ""

    def could_be(self, path: str) -> bool:
        return self.language not in _NOT_A_FILE or path.endswith("sh") or self.content.startswith("#!")


@dataclass
class ParsedReply:
    edits: list[Replacement | WholeFile] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)


def parse(text: str, known: Collection[str], reply: ParsedReply) -> None:
    """Fills `reply` as it goes, so that the prose before a broken edit is not lost.

    `known` are words to take for a path even though they do not look like one.
    """
    lines = text.split("\n")
    above, path, wrapper, at = "", None, "", 0
    while at < len(lines):
        line, at = lines[at], at + 1
        if marker := SEARCH.match(line):
            path = _name(marker["name"], known) or _name(above, known) or _mention(above, known) or path
            block, at = _replacement(lines, at, path, known)
            reply.edits.append(block)
            path, above = block.path, ""
        elif REPLACE.match(line):
            raise UnusableReply("A line `>>>>>>> REPLACE` has no line `<<<<<<< SEARCH` before it.")
        elif wrapper and closes(line, wrapper):
            wrapper = ""
        elif fence := FENCE.match(line):
            end = _end_of_fence(lines, at, fence["fence"], len(fence["indent"]))
            labelled = next(
                filter(None, (_name(w, known) for w in re.split(r"[\s:=]+", fence["info"]))), None
            )
            if any(map(SEARCH.match, lines[at:end])):
                wrapper, above = fence["fence"], labelled or above
                continue
            if end == len(lines):
                if not "".join(lines[at:]).strip() and not _name(above, known):
                    break  # a stray fence at the very end
                raise UnusableReply("A code fence is never closed, so its content may be incomplete.")
            body = [each.removeprefix(fence["indent"]) for each in lines[at:end]]
            reply.edits += _edits_in_fence(body, fence["info"], labelled or _name(above, known), above, known)
            above, at = "", end + 1
        elif line.startswith("--- ") and lines[at : at + 1] and lines[at].startswith("+++ "):
            end = next(
                (n for n in range(at, len(lines)) if not re.match(r"[-+ @\\]|$", lines[n])), len(lines)
            )
            reply.edits += _hunks(lines[at - 1 : end], None)
            above, at = "", end
        else:
            above = line if line.strip() else above
            reply.prose.append("" if _name(line, known) else line)
            continue
        reply.prose.append("")


def _replacement(
    lines: list[str], start: int, path: str | None, known: Collection[str]
) -> tuple[Replacement, int]:
    end = next(
        (n for n in range(start, len(lines)) if REPLACE.match(lines[n]) or SEARCH.match(lines[n])), None
    )
    if end is None or SEARCH.match(lines[end]):
        raise UnusableReply("A block that starts with `<<<<<<< SEARCH` has no line `>>>>>>> REPLACE`.")
    body = lines[start:end]
    if path is None and body and body[0].strip() in known:
        path, body = body[0].strip(), body[1:]
    splits = [(body[:n], body[n + 1 :]) for n, line in enumerate(body) if DIVIDER.match(line)]
    if not splits:
        raise UnusableReply("A block has no line `=======` between the old lines and the new.")
    return Replacement(path, splits), end + 1


def _end_of_fence(lines: list[str], start: int, fence: str, indent: int) -> int:
    depth = 0
    for at in range(start, len(lines)):
        inner = FENCE.match(lines[at])
        # One that is indented further belongs to the content, as in a docstring.
        if inner and inner["fence"].startswith(fence) and len(inner["indent"]) < indent + 4:
            depth += 1 if inner["info"].strip() else -1
            if depth < 0:
                return at
    return len(lines)


def _edits_in_fence(
    body: list[str], info: str, path: str | None, above: str, known: Collection[str]
) -> Iterator[Replacement | WholeFile]:
    language, first = (info.lower().split() or [""])[0], body[0] if body else ""
    is_diff = language in ("diff", "patch") or re.match(r"diff --git |--- \S|@@ ", first)
    if (
        is_diff
        and any(line.startswith(("+", "-")) for line in body[1:])
        and not (path or "").endswith((".diff", ".patch"))
    ):
        yield from _hunks(body, path or _mention(above, known))
        return
    comment = _COMMENT.match(first[:_LONGEST_NAME])
    inner = _name(comment[1] if comment else first, known)
    if inner in known and (path is None or (inner == path and not comment)):
        path, body = inner, body if comment else body[1:]
    content = "".join(line + "\n" for line in body)
    if (path or "").endswith(".py"):
        content = textwrap.dedent(content) if first[:1].isspace() else content
    yield WholeFile(path or _mention(above, known), content, path is not None, language)


def _hunks(lines: list[str], path: str | None) -> Iterator[Replacement]:
    """A unified diff. Its line numbers are seldom right, so each hunk is searched for."""
    old: list[str] = []
    new: list[str] = []
    for line, following in zip([*lines, "@@"], [*lines[1:], "", ""], strict=True):
        header = line.startswith("--- ") and following.startswith("+++ ")
        if header or line.startswith(("@@", "diff --git ")):
            if old != new:
                yield Replacement(path, [(old, new)])
            old, new = [], []
            if header:
                path = following[4:].split("\t")[0].strip().removeprefix("b/")
                if path == "/dev/null":
                    raise UnusableReply("A file cannot be deleted, only emptied.")
        elif not line.startswith("\\") and not (line.startswith("+++ ") and not old and not new):
            bare = line[1:] if line.startswith(("+", "-", " ")) else line
            old += [] if line.startswith("+") else [bare]
            new += [] if line.startswith("-") else [bare]


def _name(line: str, known: Collection[str]) -> str | None:
    """The path, if that is all that the line holds."""
    if len(line) > _LONGEST_NAME:
        return None
    bare = re.sub(r"^[\s#>/-]*\s|^\d+\.\s", "", re.sub(r"[`*\"']", "", line)).strip()
    tagged = re.fullmatch(r"<(?:file|path)(?: \w+=|>)(.*?)(?:</\w+)?>", bare)
    for word in (line.strip(), tagged[1] if tagged else bare, _LABEL.sub("", bare)):
        word = re.sub(r" \([^()]*\)$", "", word.removesuffix(":")).strip()
        if word in known or (_PATH.fullmatch(word) and "://" not in word and not _LABEL.match(word)):
            return word
    return None


def _mention(line: str, known: Collection[str]) -> str | None:
    """The known path in a sentence, if there is exactly one."""
    words = {word.rstrip(".") for word in re.split(r"[\s`*\"'(),:;]+", line)}
    found = [word for word in words if word in known and (_PATH.fullmatch(word) or f"`{word}`" in line)]
    return found[0] if len(found) == 1 else None
