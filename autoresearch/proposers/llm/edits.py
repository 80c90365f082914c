"""Apply a reply's edits in memory, check the result, and only then write it to the worktree."""

import ast
import json
import os
import re
import tomllib
import warnings
from collections.abc import Mapping, Sequence

from autoresearch.config import keypaths
from autoresearch.proposers.llm import matching
from autoresearch.proposers.llm.files import TextFile, through_symlink
from autoresearch.proposers.llm.parser import Replacement, UnusableReply, WholeFile
from autoresearch.proposers.protocol import Assignment
from autoresearch.rules import blocks as markers
from autoresearch.util.globs import Globs
from autoresearch.util.text import counted, listing, one_line

_NO_EDIT = (
    "The reply has no edit. Give a file's path on a line of its own, and under it a SEARCH/REPLACE block, "
    "or the whole file in a code fence."
)
_REMARK = re.compile(r"\s*(?:(?:#+|//|/\*|\{/\*|<!--|--|;|%)|(?=[(\[<]?\s*(?:\.\.\.|…))|(?=[(\[]\w))(.*)")
_DOTS = re.compile(r"^[\s(\[<]*(?:\.\.\.|…)|(?:\.\.\.|…)[\s)\]>*/}-]*$")
_HINT = re.compile(
    r"\b(rest|remain\w*|existing|unchanged|same|omitted|previous|original|other|as before)\b", re.I
)
_PHRASE = re.compile(
    r"\b(rest|remainder) of (the |your )?(code|file|function|class|method|module|script|implementation)"
    r"|\b(remains?|stays?|is|are|rest|code|functions|methods) (unchanged|the same)[\W\s]*$"
    r"|^\W*(unchanged|same as (before|above)|existing code)\W*$|omitted for brevity",
    re.I,
)
_DEFINITION = re.compile(r"^(?:async def|def|class) (\w+)", re.M)


class Editor:
    def __init__(self, assignment: Assignment, shown: Mapping[str, TextFile], doubted: str | None) -> None:
        self._run, self._worktree = assignment.run, assignment.worktree
        self._shown, self._doubted = shown, doubted
        self._mutable = Globs(
            keypaths.files(self._run.mutable)
        )  # the keys are checked later, with the candidate
        self._off_limits = Globs(keypaths.whole_files(self._run.off_limits), wide=True)
        self._texts = {path: source.text for path, source in shown.items()}

    def apply(self, edits: Sequence[Replacement | WholeFile]) -> None:
        blocks = [edit for edit in edits if isinstance(edit, Replacement)]
        for path, whole in self._whole_files(
            [edit for edit in edits if isinstance(edit, WholeFile)], blocks
        ).items():
            self._rewrite(self._permitted(path), whole)
        for block in blocks:
            self._replace(block)
        for path, content in self._checked_contents().items():
            (self._worktree / path).parent.mkdir(parents=True, exist_ok=True)
            (self._worktree / path).write_bytes(content)  # in place, which keeps its mode

    def _whole_files(
        self, fences: Sequence[WholeFile], blocks: Sequence[Replacement]
    ) -> dict[str, WholeFile]:
        """Which code fences are files, and which only illustrate the prose."""
        named = [each for each in fences if each.named]
        only = next(iter(self._shown)) if len(self._shown) == 1 else None
        replaced = {
            self._resolve(block.path) if block.path else only for block in blocks
        } & self._shown.keys()
        chosen: dict[str, WholeFile] = {}
        found = bool(blocks)
        for whole, following in zip(fences, [*fences[1:], None], strict=False):
            path = self._resolve(whole.path) if whole.path else only
            if not whole.named:
                # A fence counts if a sentence names its file. One with no file at all is a last resort.
                stray = blocks or (named and (not whole.path or path in {each.path for each in named}))
                if stray or not path or not whole.could_be(path):
                    continue
            found = True
            if not path or path in replaced or whole.content.strip() == self._texts.get(path, "\0").strip():
                continue
            if path.endswith((".md", ".mdx")) and following and not following.path and not following.language:
                raise UnusableReply(
                    f"It is unclear where {path} ends. Put it in a fence of more backticks than any in it."
                )
            if path in chosen and chosen[path].content != whole.content:
                raise UnusableReply(f"Several code fences could be {path}. Give it once, under its path.")
            chosen[path] = whole
        if not found:
            raise UnusableReply(_NO_EDIT)
        return chosen

    def _rewrite(self, path: str, whole: WholeFile) -> None:
        old, new = self._texts.get(path, ""), whole.content
        if _looks_partial(old, new, whole.named) and not (whole.named and path == self._doubted):
            raise UnusableReply(
                f"The code fence looks like only a part of {path}. To change a part, use a SEARCH/REPLACE "
                "block. If it is meant to replace the whole file, send it again under its path.",
                doubted=path,
            )
        first, _, rest = new.partition("\n")
        if re.fullmatch(rf"\W+(file: )?{re.escape(path)}\W*", first, re.I) and not old.startswith(first):
            new = rest  # a label, which would break JSON or displace a #! line
        self._texts[path] = new.removesuffix("\n") if old and not old.endswith("\n") else new

    def _replace(self, block: Replacement) -> None:
        search, replacement = block.splits[0]
        path = self._permitted(self._resolve(block.path) if block.path else self._file_containing(search))
        if any(map(str.strip, search)):
            if path not in self._texts:
                raise UnusableReply(f"There is no file {path}. {self._choices()}")
            self._texts[path] = matching.replace(path, self._texts[path], block.splits)
        elif self._texts.get(path, "").strip():
            raise UnusableReply(
                f"A block for {path} has no lines to search for. Quote the lines next to the change."
            )
        else:
            self._texts[path] = "".join(line + "\n" for line in replacement)

    def _file_containing(self, search: list[str]) -> str:
        containing = [path for path, text in self._texts.items() if matching.contains(text, search)]
        for paths in (containing, list(self._shown)):
            if len(paths) == 1:
                return paths[0]
        raise UnusableReply(
            f"A block does not say which file it is for. Put the path above it. {self._choices()}"
        )

    def _resolve(self, name: str) -> str:
        """The path that a model means. It may leave out folders, or copy the example's."""
        if name in self._texts:
            return name
        if name == "path/to/file" and len(self._shown) == 1:
            return next(iter(self._shown))
        path = re.sub(r"^(\./|path/to/)+", "", name.replace("\\", "/"))
        if path in self._run.paths or path in self._mutable:
            return path
        meant = [
            each for each in self._shown if each.endswith("/" + path) or path in (f"a/{each}", f"b/{each}")
        ]
        return meant[0] if len(meant) == 1 else path

    def _permitted(self, path: str) -> str:
        """Raises unless the model may write `path`. This process has no sandbox, so this is the only check."""
        if path in self._texts:
            return path
        parts = path.split("/")
        if not path.isprintable() or any(part.lower() in ("", ".", "..", ".git") for part in parts):
            why = "is not a path inside the project"
        elif len(path.encode()) > 500 or any(len(part.encode()) > 255 for part in parts):
            why = "is too long a path"
        elif path not in self._mutable or path in self._off_limits:
            why = "may not be changed"
        elif through_symlink(self._worktree, path):
            why = "is a link, or is inside one"
        elif os.path.lexists(self._worktree / path) or any(
            each.startswith(path + "/") for each in self._texts
        ):
            why = "is not one of the files shown"
        elif any(
            folder in self._texts or os.path.isfile(self._worktree / folder)
            for folder in ("/".join(parts[:end]) for end in range(1, len(parts)))
        ):
            why = "would be inside a file"
        else:
            return path
        raise UnusableReply(f"{one_line(path)} {why}. {self._choices()}")

    def _checked_contents(self) -> dict[str, bytes]:
        contents = {}
        for path, new in self._texts.items():
            source = self._shown.get(path)
            if source and source.text == new:
                continue
            _check_elisions(path, source.text if source else "", new)
            _check_syntax(path, source.text if source else None, new)
            try:
                contents[path] = (source or TextFile()).encode(new)
            except UnicodeEncodeError as error:
                raise UnusableReply(
                    f"The encoding of {path} has no {error.object[error.start]!a}. Use ASCII."
                ) from None
            old = source.encode(source.text) if source else b""
            if self._run.marked is not None and (fault := markers.fault(path, old, contents[path])):
                raise UnusableReply(
                    f"The edits change {fault}. Edit only between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END, "
                    "and leave the markers and every line outside them exactly as they are."
                )
        if not contents:
            raise UnusableReply("The edits leave every file as it was.")
        if (most := self._run.max_edits) and len(contents) > most:
            raise UnusableReply(
                f"The edits change {len(contents)} files. Change at most {counted(most, 'file')}."
            )
        return contents

    def _choices(self) -> str:
        return f"The files to edit are: {listing(self._shown, 20) or 'none yet'}."


def _check_elisions(path: str, old: str, new: str) -> None:
    had = set(map(str.strip, old.split("\n")))
    shrunk = _length(new) <= _length(old)
    for line in new.split("\n"):
        if line.strip() not in had and (remark := _REMARK.match(line[:300])):
            words = remark[1].strip()
            # Without the dots and a hint together it may be an honest comment, unless lines went missing.
            lone = words in ("...", "…") and _length(new) < _length(old)
            if (_DOTS.search(words) and _HINT.search(words)) or lone or (shrunk and _PHRASE.search(words)):
                raise UnusableReply(
                    f"In {path}, `{one_line(line, 100)}` stands in for lines that are left out. "
                    "Write them out, or edit only the lines that change with a SEARCH/REPLACE block."
                )


def _looks_partial(old: str, new: str, named: bool) -> bool:
    """Models often show only the function that they changed, and call it the file."""
    halved = 2 * _length(new) < _length(old)
    lost = bool(set(_DEFINITION.findall(old)) - set(_DEFINITION.findall(new)))
    return halved and (lost or _length(old) >= 10) if named else halved or lost


def _check_syntax(path: str, old: str | None, new: str) -> None:
    """A file that did not parse before is in a dialect that we do not know."""
    if (error := _syntax_error(path, new)) and (old is None or not _syntax_error(path, old)):
        raise UnusableReply(f"After your edits, {path} does not parse: {error}")


def _syntax_error(path: str, content: str) -> str | None:
    try:
        if path.endswith((".py", ".pyi")):
            with warnings.catch_warnings(action="ignore"):
                compile(ast.parse(content), path, "exec", dont_inherit=True)
        elif path.endswith(".json"):
            json.loads(content)
        elif path.endswith(".toml"):
            tomllib.loads(content)
    except SyntaxError as error:
        return f"{error.msg}, at line {error.lineno}: {one_line(error.text or '')}".removesuffix(": ")
    except (ValueError, RecursionError, MemoryError) as error:
        return one_line(str(error)) or "it is nested too deeply"
    return None


def _length(content: str) -> int:
    return sum(bool(line.strip()) for line in content.split("\n"))
