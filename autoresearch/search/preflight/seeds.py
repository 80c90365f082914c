"""Seeds that are written into an evaluator, or into the code that it runs."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from autoresearch.config import timing
from autoresearch.config.evaluator import Evaluator
from autoresearch.evaluation.registry import Registration
from autoresearch.git.store import Store
from autoresearch.rules.cheating import seeds, source
from autoresearch.rules.cheating.seeds import HardCoded
from autoresearch.search import heuristics
from autoresearch.search.preflight import Finding
from autoresearch.util import limits
from autoresearch.util.text import decode, one_line

COMMAND = "the evaluator's command"
_MOST_FILES, _SHOWN = 200, 3
_SETTINGS = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg")
_READS_IT = re.compile(
    r"AUTORESEARCH_SEED|\b(ae|autoresearch_eval)\.seed\(|autoresearch_eval import .*\bseed\b"
)
_READS_THE_SPLIT = re.compile(
    r"(?<!\$)\{data\}|AUTORESEARCH_(DATA|SPLIT)|\b(ae|autoresearch_eval)\.(data|split)\("
    r"|autoresearch_eval import .*\b(data|split)\b"
)


class Seeding(NamedTuple):
    hard_coded: list[HardCoded]  # that the evaluation's seed does not replace
    reads_the_split: bool = True

    @classmethod
    def of(cls, texts: Mapping[str, str]) -> "Seeding":
        code = [source.uncommented(path, text, docstrings=False) for path, text in texts.items()]
        reads = bool(re.search(r"(?<!\$)\{seed\}", texts[COMMAND])) or any(map(_READS_IT.search, code))
        found = [each for path, text in texts.items() for each in seeds.hard_coded(path, text)]
        firm = [each for each in found if each.firm or not reads]
        return cls(firm, any(map(_READS_THE_SPLIT.search, code)))

    @property
    def fixed(self) -> str | None:
        """The place of the first."""
        return next(map(_place, self.hard_coded), None)

    def findings(self, evaluator: Evaluator) -> Iterator[Finding]:
        if not self.hard_coded or evaluator.exact or timing.is_likely(evaluator.metric):
            return
        if not evaluator.splits.source("holdout"):
            opening = (
                "The seed is hard-coded, so a run would keep the luck of that one seed, and prove no gain."
            )
            yield Finding("seed", "warning", f"{opening}\n{_advice(self.hard_coded)}")
        else:
            opening = (
                "A seed is hard-coded. A gain will hold for what it draws, and perhaps for no other draw."
            )
            yield Finding("seed", "note", f"{opening}\n{_advice(self.hard_coded)}")


def look(registration: Registration, store: Store, tree: str) -> Seeding:
    """A timing's luck is not in its seed, so its code is not read."""
    if timing.is_certain(registration.evaluator):
        return Seeding([])
    evaluator, judge = registration.evaluator, heuristics.evaluator_texts(registration)
    own = {name: text for name, text in judge.items() if f"dir/{name}" in registration.pins}
    variables = [f"{name}={value}" for name, value in evaluator.env.items()]

    def read(path: str) -> str:
        return own[path] if path in own else decode(store.content(tree, path, limits.MIB // 4))

    return Seeding.of(reached(shlex.join([*variables, *evaluator.command]), [*own, *store.paths(tree)], read))


def reached(command: str, paths: Iterable[str], read: Callable[[str], str]) -> dict[str, str]:
    """The command, and the code and settings that it leads to, as far as names tell."""
    by_name = defaultdict(list)
    for path in map(PurePosixPath, paths):
        if path.suffix in _SETTINGS or source.is_code(path.name):
            by_name[path.name].append(str(path))
        if source.is_code(path.name) and not re.search(r"(^|/)(tests?/|test_|docs?/|examples?/)", str(path)):
            by_name[path.parent.name if path.stem.startswith("__") else path.stem].append(str(path))
    found, pending = {COMMAND: command}, [command]
    for text in pending:
        for name in dict.fromkeys([*re.findall(r"[\w-]+\.\w+\b(?!\.\w)", text), *re.findall(r"\w+", text)]):
            for each in by_name.pop(name, ()):
                if each not in found and len(found) < _MOST_FILES:
                    found[each] = read(each)
                    pending += [source.uncommented(each, found[each])] if source.is_code(each) else []
    return found


def _advice(found: list[HardCoded]) -> str:
    """Each line as it is, and as it should be."""
    lines = []
    for each in found[:_SHOWN]:
        lines += [f"  {_place(each)}: {one_line(each.line, 160)}"]
        if value := _replacement(each.path):
            lines += [f"  change it to: {one_line(each.with_value(value), 200)}"]
        else:
            lines += ["  take it from $AUTORESEARCH_SEED, or pass it as {seed} in the evaluator's command"]
    more = [f"  and {len(found) - _SHOWN} more"] if len(found) > _SHOWN else []
    return "\n".join([*lines, *more])


def _place(each: HardCoded) -> str:
    return COMMAND if each.path == COMMAND else f"{each.path}:{each.number}"


def _replacement(path: str) -> str | None:
    if source.is_python(path):
        return 'int(os.environ["AUTORESEARCH_SEED"])'
    return "{seed}" if path == COMMAND else "$AUTORESEARCH_SEED" if path.endswith(".sh") else None
