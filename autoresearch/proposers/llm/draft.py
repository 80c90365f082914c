"""A reply's edits, made in memory and checked before any is written."""

import os
import re
from collections.abc import Mapping, Sequence

from autoresearch.config import keypaths
from autoresearch.proposers.llm import matching, soundness
from autoresearch.proposers.llm.blocks import Swap, Whole
from autoresearch.proposers.llm.problems import Unusable
from autoresearch.proposers.llm.sources import Source, through_symlink
from autoresearch.proposers.protocol import Assignment
from autoresearch.util.globs import Globs
from autoresearch.util.text import counted, listing, one_line

_NO_EDIT = (
    "The reply has no edit. Give a file's path on a line of its own, and under it a SEARCH/REPLACE block, "
    "or the whole file in a code fence."
)


class Draft:
    def __init__(self, assignment: Assignment, shown: Mapping[str, Source], doubted: str | None) -> None:
        self._run, self._worktree = assignment.run, assignment.worktree
        self._shown, self._doubted = shown, doubted
        self._mutable = Globs(keypaths.files(self._run.mutable))  # the audit judges the keys
        self._off_limits = Globs(keypaths.whole_files(self._run.off_limits), wide=True)
        self._texts = {path: source.text for path, source in shown.items()}

    def apply(self, edits: Sequence[Swap | Whole]) -> None:
        swaps = [edit for edit in edits if isinstance(edit, Swap)]
        for path, whole in self._wholes([edit for edit in edits if isinstance(edit, Whole)], swaps).items():
            self._rewrite(self._permitted(path), whole)
        for swap in swaps:
            self._swap(swap)
        for path, content in self._contents().items():
            (self._worktree / path).parent.mkdir(parents=True, exist_ok=True)
            (self._worktree / path).write_bytes(content)  # in place, which keeps its mode

    def _wholes(self, fences: Sequence[Whole], swaps: Sequence[Swap]) -> dict[str, Whole]:
        """Which code fences are files, and which only illustrate the prose."""
        named = [each for each in fences if each.named]
        only = next(iter(self._shown)) if len(self._shown) == 1 else None
        swapped = {self._spelling(swap.path) if swap.path else only for swap in swaps} & self._shown.keys()
        chosen: dict[str, Whole] = {}
        found = bool(swaps)
        for whole, following in zip(fences, [*fences[1:], None], strict=False):
            path = self._spelling(whole.path) if whole.path else only
            if not whole.named:
                # One that a sentence gives to a file counts; one that is given to none is a last resort.
                stray = swaps or (named and (not whole.path or path in {each.path for each in named}))
                if stray or not path or not whole.could_be(path):
                    continue
            found = True
            if not path or path in swapped or whole.content.strip() == self._texts.get(path, "\0").strip():
                continue
            if path.endswith((".md", ".mdx")) and following and not following.path and not following.language:
                raise Unusable(
                    f"It is unclear where {path} ends. Put it in a fence of more backticks than any in it."
                )
            if path in chosen and chosen[path].content != whole.content:
                raise Unusable(f"Several code fences could be {path}. Give it once, under its path.")
            chosen[path] = whole
        if not found:
            raise Unusable(_NO_EDIT)
        return chosen

    def _rewrite(self, path: str, whole: Whole) -> None:
        old, new = self._texts.get(path, ""), whole.content
        if soundness.looks_partial(old, new, whole.named) and not (whole.named and path == self._doubted):
            raise Unusable(
                f"The code fence looks like only a part of {path}. To change a part, use a SEARCH/REPLACE "
                "block. If it is meant to replace the whole file, send it again under its path.",
                doubted=path,
            )
        first, _, rest = new.partition("\n")
        if re.fullmatch(rf"\W+(file: )?{re.escape(path)}\W*", first, re.I) and not old.startswith(first):
            new = rest  # a label, which would break JSON or displace a #! line
        self._texts[path] = new.removesuffix("\n") if old and not old.endswith("\n") else new

    def _swap(self, swap: Swap) -> None:
        search, replacement = swap.splits[0]
        path = self._permitted(self._spelling(swap.path) if swap.path else self._holder(search))
        if any(map(str.strip, search)):
            if path not in self._texts:
                raise Unusable(f"There is no file {path}. {self._choices()}")
            self._texts[path] = matching.swap(path, self._texts[path], swap.splits)
        elif self._texts.get(path, "").strip():
            raise Unusable(
                f"A block for {path} has no lines to search for. Quote the lines next to the change."
            )
        else:
            self._texts[path] = "".join(line + "\n" for line in replacement)

    def _holder(self, search: list[str]) -> str:
        holders = [path for path, text in self._texts.items() if matching.holds(text, search)]
        for paths in (holders, list(self._shown)):
            if len(paths) == 1:
                return paths[0]
        raise Unusable(f"A block does not say which file it is for. Put the path above it. {self._choices()}")

    def _spelling(self, name: str) -> str:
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
        """Nothing confines this process, so every path is settled here, by its name before the disk."""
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
        raise Unusable(f"{one_line(path)} {why}. {self._choices()}")

    def _contents(self) -> dict[str, bytes]:
        contents = {}
        for path, new in self._texts.items():
            source = self._shown.get(path)
            if source and source.text == new:
                continue
            soundness.check_elisions(path, source.text if source else "", new)
            soundness.check_syntax(path, source.text if source else None, new)
            try:
                contents[path] = (source or Source()).encode(new)
            except UnicodeEncodeError as error:
                raise Unusable(
                    f"The encoding of {path} has no {error.object[error.start]!a}. Use ASCII."
                ) from None
        if not contents:
            raise Unusable("The edits leave every file as it was.")
        if (most := self._run.max_edits) and len(contents) > most:
            raise Unusable(f"The edits change {len(contents)} files. Change at most {counted(most, 'file')}.")
        return contents

    def _choices(self) -> str:
        return f"The files to edit are: {listing(self._shown, 20) or 'none yet'}."
