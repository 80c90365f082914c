"""Work out what would let a run prove its gain: a holdout, or `exact`."""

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
from autoresearch.init.drafts import EvaluatorDraft
from autoresearch.init.survey import Survey
from autoresearch.search import heuristics
from autoresearch.search.preflight import seeds
from autoresearch.util import files
from autoresearch.util.text import counted, listing, one_line

FRACTION = 0.4
_TRAINING = re.compile(r"(?i)(?<![a-z])train[^/]*$")
_TESTING = re.compile(r"(?i)(?<![a-z])(test|val|valid|validation|eval|dev)s?(?![a-z])")
_SPLITS_ITSELF = re.compile(r"\b(train_test_split|cross_val\w+|\w*KFold|random_split)\b")


class DataFile(NamedTuple):
    path: str
    rows: int
    id: str | None  # the column that names a case, if none is called id


def choose(
    survey: Survey,
    draft: EvaluatorDraft,
    answers: Answers,
    dialogue: Dialogue,
    has_cases: bool,
    is_same_on_another_seed: Callable[[], bool],
) -> None:
    """Set the draft's `exact` or its splits, or suggest splits, or leave it as it is."""
    if answers.exact:
        draft.exact = True
        return
    is_time = draft.metric in ("@wall", "@cpu") or draft.format or timing.is_likely(draft.metric)
    if is_time and not answers.holdout:
        return  # repeats prove a gain in time
    texts = survey.reached(draft.command)
    if answers.holdout:
        _offer_holdout(survey, draft, read_cases(survey, answers.holdout), texts, True, dialogue)
    elif answers.holdout is None and (found := _scored_on(_named_files(survey, texts), dialogue)):
        _offer_holdout(survey, draft, found, texts, False, dialogue)
    if draft.splits or draft.suggested_splits:
        return
    may_be_exact = answers.exact is None and dialogue.prompt and not seeds.Seeding.of(texts).fixed
    if has_cases:
        dialogue.tell(
            "It reports cases. If they are a sample, a gain is proven only on a holdout: see [splits]."
        )
    if may_be_exact and is_same_on_another_seed():
        text = (
            "The score was the same on another seed. Are these inputs the job itself, as a binary's size is, and "
            "not a sample of it? Only then can a gain on them be proven."
        )
        draft.exact = dialogue.ask(Question(text, "--exact", "no"), yes_or_no)
    if has_cases and not draft.exact:
        draft.suggested_splits = {"dev": "dev.jsonl", "holdout": "holdout.jsonl"}


def _offer_holdout(
    survey: Survey,
    draft: EvaluatorDraft,
    file: DataFile,
    texts: Mapping[str, str],
    requested: bool,
    dialogue: Dialogue,
) -> None:
    splits = {"dev": file.path, "holdout_fraction": FRACTION, "id": file.id}
    path = re.compile(rf"(?<![\w./-])(\./)?{re.escape(file.path)}(?![\w./-])")
    command = [path.sub("{data}", word) for word in draft.command]
    rooted, count = survey.rooted([file.path])[0], counted(file.rows, "case")
    links = [each for each in draft.link if each != rooted]
    text = (
        f"Hold out {FRACTION:.0%} of the {count} in {file.path}? "
        "A gain is proven only on cases that the search never used. The command must score on them, and not train."
    )
    question = Question(text, "--holdout", "yes", needs_agreement=True)
    if obstacle := _obstacle(file, texts, command != draft.command, files.within_any(rooted, links)):
        if requested:
            raise InputError(f"{obstacle}\nThen commit that, and run `init` again. Nothing was written.")
        dialogue.tell(
            f"A holdout from {file.path} would let a run prove its gain on cases that it never searched. "
            f"{obstacle}\nThen uncomment [splits] in the evaluator file."
        )
        draft.suggested_splits = splits
    elif not requested and not dialogue.can_answer(question):
        dialogue.tell(f"{file.path} has {count}. To hold some out, add --holdout {file.path}.")
        draft.suggested_splits = splits
    elif requested or dialogue.ask(question, yes_or_no):
        draft.command, draft.link, draft.splits = command, links, splits


def _scored_on(named: Iterable[DataFile], dialogue: Dialogue) -> DataFile | None:
    """The one file that the score comes from. Holding out a part of the training data would prove nothing."""
    every = list({each.path: each for each in named}.values())
    found = [each for each in every if not _TRAINING.search(each.path)]
    found = [each for each in found if _TESTING.search(each.path)] or found
    if every and len(found) != 1:
        dialogue.tell(
            f"It reads {listing(each.path for each in every)}. A gain is proven only on cases that the search never "
            "used, so name the file that it is scored on with --holdout."
        )
    return found[0] if len(found) == 1 else None


def _obstacle(data: DataFile, texts: Mapping[str, str], in_command: bool, linked: bool) -> str | None:
    """What the user must change before a part of this file can be held out."""
    if linked:
        return "The file lies in a linked folder, which proposers can read. First move it out of there."
    code = "\n".join(texts.values())
    splitting = _SPLITS_ITSELF.search(code)
    if splitting and not re.search(r"AUTORESEARCH_DEV_DATA|dev_data\(", code):
        return (
            f"The command divides its data itself, with {splitting[0]}. On a held-out split, first have it train "
            "on the file that $AUTORESEARCH_DEV_DATA names, and only score on $AUTORESEARCH_DATA."
        )
    if in_command or seeds.Seeding.of(texts).reads_the_split:
        return None
    name = PurePosixPath(data.path).name
    lines = (
        f"\n  {path}:{number}: {one_line(line, 160)}"
        for path, text in texts.items()
        for number, line in enumerate(text.split("\n"), 1)
        if heuristics.names(line, name)
    )
    return f"First have the command read the file that $AUTORESEARCH_DATA names, and not {name}.{next(lines, '')}"


def _named_files(survey: Survey, texts: Mapping[str, str]) -> Iterator[DataFile]:
    """The files of cases that the command or its code names."""
    code = "\n".join(text for path, text in texts.items() if not path.endswith(".json"))
    words = dict.fromkeys(re.findall(r"[\w./-]+\.\w+", code))
    known = {PurePosixPath(path).name: path for path in survey.paths}
    for word in map(PurePosixPath, words):
        inside = not word.is_absolute() and ".." not in word.parts and (survey.folder / word).is_file()
        path = str(word) if inside else known.get(word.name)
        if path and word.suffix.lower() in case_rows.SUFFIXES and not word.name.startswith("requirements"):
            with suppress(InputError):
                yield read_cases(survey, path)


def read_cases(survey: Survey, path: str) -> DataFile:
    file = survey.folder / path
    if not file.is_file() or file.stat().st_size > parts.LARGEST_FILE:
        raise InputError(
            f"--holdout takes one file of cases, of at most 64 MiB, and {path} is none. Name another."
        )
    data, id = file.read_bytes(), None
    rows = cases.read(data, path)
    if rows and rows[0].id is None:  # any column without duplicates can name the cases
        unique = (name for name in rows[0].cells if len({row.cells.get(name) for row in rows}) == len(rows))
        id = next(unique, None)
    count = cases.count(data, path, id, named_only=False)
    if count < parts.MIN_ROWS:
        raise InputError(f"{path} has {counted(count, 'case')}, too few to hold some out. Add cases.")
    return DataFile(str(PurePosixPath(path)), count, id)
