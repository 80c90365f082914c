"""Settle what would make a gain provable: a holdout, the evaluation's seed, or `exact`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from autoresearch.config import timing
from autoresearch.datasets import cases, parts
from autoresearch.datasets import rows as case_rows
from autoresearch.errors import InputError
from autoresearch.init.dialogue import Answers, Dialogue, Question, yes_or_no
from autoresearch.init.drafts import Table
from autoresearch.init.survey import Survey
from autoresearch.search.preflight import clues, seeds
from autoresearch.util import files
from autoresearch.util.text import counted, listing, one_line

_FRACTION = 0.4
_READS_THE_SPLIT = re.compile(r"AUTORESEARCH_DATA|\b(ae|autoresearch_eval)\.data\(")
_TRAINING = re.compile(r"(?i)(?<![a-z])train[^/]*$")
_TESTING = re.compile(r"(?i)(?<![a-z])(test|val|valid|validation|eval|dev)s?(?![a-z])")
_SPLITS_ITSELF = re.compile(r"\b(train_test_split|cross_val\w+|\w*KFold|random_split)\b")


class _Data(NamedTuple):
    path: str
    rows: int
    id: str | None  # its column, where that is not called id


def settle(
    survey: Survey,
    table: Table,
    answers: Answers,
    dialogue: Dialogue,
    has_cases: bool,
    repeats: Callable[[], bool],
) -> Table:
    """More keys of the evaluator file. `repeats` runs the command again, and says whether it scored the same."""
    if answers.exact and answers.holdout:
        raise InputError(
            "--exact says that the inputs are no sample, and --holdout that they are. Choose one."
        )
    if answers.exact:
        return {"exact": True}
    is_time = table["metric"] in ("@wall", "@cpu") or "format" in table or timing.is_likely(table["metric"])
    if is_time and not answers.holdout:
        return {}
    texts = survey.reached(table["command"])
    more = _holdout(survey, table, texts, answers, dialogue) if answers.holdout != "" else {}
    if more:
        return more
    if has_cases:
        dialogue.tell(
            "It reports cases. If they are a sample, a gain is proven only on a holdout: see [splits]."
        )
        more = {"suggested_splits": {"dev": "dev.jsonl", "holdout": "holdout.jsonl"}}
    if seeds.Seeding.of(texts).fixed or answers.exact is False or dialogue.prompt is None or not repeats():
        return more
    text = (
        "The score was the same on another seed. Are these inputs the job itself, as a binary's size is, and "
        "not a sample of it? Only then can a gain on them be proven."
    )
    return {"exact": True} if dialogue.ask(Question(text, "--exact", "no"), yes_or_no) else more


def _holdout(
    survey: Survey, table: Table, texts: Mapping[str, str], answers: Answers, dialogue: Dialogue
) -> Table:
    found = _read(survey, answers.holdout) if answers.holdout else _scored_on(_named(survey, texts), dialogue)
    if found is None:
        return {}
    splits = {"dev": found.path, "holdout_fraction": _FRACTION} | ({"id": found.id} if found.id else {})
    path = re.compile(rf"(?<![\w./-])(\./)?{re.escape(found.path)}(?![\w./-])")
    command = [path.sub("{data}", word) for word in table["command"]]
    rooted = survey.rooted([found.path])[0]
    links = [each for each in table["link"] if each != rooted]
    if obstacle := _obstacle(found, texts, command != table["command"], files.within_any(rooted, links)):
        if answers.holdout:
            raise InputError(f"{obstacle}\nThen commit that, and run `init` again. Nothing was written.")
        dialogue.tell(
            f"A holdout from {found.path} would let a run prove its gain on cases that it never searched. "
            f"{obstacle}\nThen take the comment marks off [splits] in the evaluator file."
        )
        return {"suggested_splits": splits}
    text = (
        f"Hold out {_FRACTION:.0%} of the {counted(found.rows, 'case')} in {found.path}? "
        "A gain is proven only on cases that the search never used. The command must score on them, and not train."
    )
    if answers.holdout or (
        (dialogue.prompt or dialogue.agreed) and dialogue.ask(Question(text, "--holdout", "yes"), yes_or_no)
    ):
        return {"command": command, "link": links, "splits": splits}
    if not dialogue.prompt:
        dialogue.tell(
            f"{found.path} has {counted(found.rows, 'case')}. To hold some out, add --holdout {found.path}."
        )
    return {} if dialogue.prompt else {"suggested_splits": splits}


def _scored_on(named: Iterable[_Data], dialogue: Dialogue) -> _Data | None:
    """Holding out the file that is trained on would leave the score on the searched one."""
    every = list({each.path: each for each in named}.values())
    found = [each for each in every if not _TRAINING.search(each.path)]
    found = [each for each in found if _TESTING.search(each.path)] or found
    if every and len(found) != 1:
        dialogue.tell(
            f"It reads {listing(each.path for each in every)}. A gain is proven only on cases that the search never "
            "used, so name the file that it is scored on with --holdout."
        )
    return found[0] if len(found) == 1 else None


def _obstacle(data: _Data, texts: Mapping[str, str], in_command: bool, linked: bool) -> str | None:
    if linked:
        return "The file lies in a linked folder, which proposers can read. First move it out of there."
    code = "\n".join(texts.values())
    if (splitting := _SPLITS_ITSELF.search(code)) and not re.search(
        r"AUTORESEARCH_DEV_DATA|dev_data\(", code
    ):
        return (
            f"The command divides its data itself, with {splitting[0]}. On a held-out split, first have it train "
            "on the file that $AUTORESEARCH_DEV_DATA names, and only score on $AUTORESEARCH_DATA."
        )
    if in_command or any(map(_READS_THE_SPLIT.search, texts.values())):
        return None
    name = PurePosixPath(data.path).name
    lines = (
        f"\n  {path}:{number}: {one_line(line, 160)}"
        for path, text in texts.items()
        for number, line in enumerate(text.split("\n"), 1)
        if clues.names(line, name)
    )
    return f"First have the command read the file that $AUTORESEARCH_DATA names, and not {name}.{next(lines, '')}"


def _named(survey: Survey, texts: Mapping[str, str]) -> Iterator[_Data]:
    """The files of cases that the command or its code names."""
    code = "\n".join(text for path, text in texts.items() if not path.endswith(".json"))
    words = dict.fromkeys(re.findall(r"[\w./-]+\.\w+", code))
    known = {PurePosixPath(path).name: path for path in survey.paths}
    for word in map(PurePosixPath, words):
        inside = not word.is_absolute() and ".." not in word.parts and (survey.folder / word).is_file()
        path = str(word) if inside else known.get(word.name)
        if path and word.suffix.lower() in case_rows.SUFFIXES and not word.name.startswith("requirements"):
            with suppress(InputError):
                yield _read(survey, path)


def _read(survey: Survey, path: str) -> _Data:
    file = survey.folder / path
    if not file.is_file() or file.stat().st_size > parts.LARGEST_FILE:
        raise InputError(
            f"--holdout takes one file of cases, of at most 64 MiB, and {path} is none. Name another."
        )
    data, id = file.read_bytes(), None
    rows = cases.read(data, path)
    if rows and rows[0].id is None:  # a column in which no value comes twice will do
        id = next(
            (name for name in rows[0].cells if len({row.cells.get(name) for row in rows}) == len(rows)), None
        )
    count = cases.count(data, path, id, named_only=False)
    if count < parts.FEWEST_ROWS:
        raise InputError(f"{path} has {counted(count, 'case')}, too few to hold some out. Add cases.")
    return _Data(str(PurePosixPath(path)), count, id)
