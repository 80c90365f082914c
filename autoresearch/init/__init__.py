"""Set a repository up: look, ask, try the command once, and only then write and register."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.load import parse
from autoresearch.config.objective import Objective
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.git.repository import Repository
from autoresearch.init import drafts, extras, judging, searching
from autoresearch.init.dialogue import Answers, Dialogue, Question, yes_or_no
from autoresearch.init.metrics import Offer
from autoresearch.init.survey import Survey
from autoresearch.search import consent
from autoresearch.search.consent import permissions
from autoresearch.search.preflight import seeds
from autoresearch.util import files


@dataclass
class Draft:
    objective: Objective
    evaluator: Evaluator
    offers: list[Offer]
    contents: dict[Path, bytes]
    seeding: seeds.Seeding


def is_set_up(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (drafts.OBJECTIVE, drafts.EVALUATOR))


def skill_alone(folder: Path, warn: Warn) -> dict[Path, bytes]:
    root = Repository.around(folder).root
    return extras.lacking(extras.skill(root), root, warn)


def draft(folder: Path, answers: Answers, dialogue: Dialogue) -> Draft:
    """Nothing is written, in the repository or in the registry."""
    objective_path, evaluator_path = folder / drafts.OBJECTIVE, folder / drafts.EVALUATOR
    if is_set_up(folder):
        raise Declined(_once_is_enough(objective_path, evaluator_path))
    survey = Survey(Repository.require(folder), folder)
    name = _name(folder, answers.name)
    # What a flag got wrong should show before a long command runs, and not after.
    flagged = answers.agent or answers.model or answers.proposer
    early = searching.proposer(answers, dialogue) if flagged else None
    if answers.mutable:
        searching.mutable(survey, {"frozen": []}, answers, dialogue)
    judge, offers = judging.settle(survey, name, objective_path, answers, dialogue)
    search = {
        "evaluator": name,
        "mutable": searching.mutable(survey, judge, answers, dialogue),
        "goal": searching.goal(judge, answers, dialogue),
        "proposer": early or searching.proposer(answers, dialogue),
        "attempts": answers.attempts or 20,
    }
    objective, evaluator = os.fsencode(drafts.objective(search)), os.fsencode(drafts.evaluator(judge))
    beside = extras.schemas(folder)
    if _wants_skill(answers, dialogue):
        beside |= extras.skill(survey.repository.root)
    return Draft(
        parse(Objective, objective, objective_path),
        parse(Evaluator, evaluator, evaluator_path),
        offers,
        {objective_path: objective, evaluator_path: evaluator}
        | extras.lacking(beside, survey.repository.root, dialogue.warn),
        seeds.Seeding.of(survey.reached(judge["command"])),
    )


def _once_is_enough(*paths: Path) -> str:
    there = [path.name for path in paths if os.path.lexists(path)]
    sources = {registry.find(name).source for name in registry.names()}
    step = "`autoresearch check`"
    if drafts.EVALUATOR in there and str(paths[-1]) not in sources:
        step = f"`autoresearch evaluator add {drafts.EVALUATOR}`, then {step}"
    go_on = f"To go on, run {step}. " * (drafts.OBJECTIVE in there)
    return (
        f"This folder has {' and '.join(there)} already, and init overwrites nothing. "
        f"{go_on}To start afresh, run `rm {' '.join(there)}` first."
    )


def _wants_skill(answers: Answers, dialogue: Dialogue) -> bool:
    if answers.skill is not None or not searching.installed_agents():
        return bool(answers.skill)
    text = "Add a skill to the repository, with which your coding agent can start and watch runs?"
    return dialogue.ask(Question(text, "--skill", "no"), yes_or_no)


def register(evaluator: Evaluator, folder: Path) -> registry.Registration:
    _name(folder, evaluator.name)  # it may have been taken while the command ran
    return registry.add(evaluator, folder, folder / drafts.EVALUATOR, refresh=True)[0]


def trust(evaluator: Evaluator, folder: Path) -> None:
    """The user has typed what it opens. The objective that `init` writes opens nothing."""
    written = registry.Registration(evaluator.model_dump(), {}, "", 0, {}, str(folder / drafts.EVALUATOR), 0)
    consent.grant(Repository.around(folder), permissions.of_evaluator(written))


@contextmanager
def writing(contents: Mapping[Path, bytes]) -> Iterator[None]:
    """Make these new files, and take them and their new folders away again unless the block succeeds."""
    with ExitStack() as undo:
        for path, content in contents.items():
            for folder in reversed([each for each in path.parents if not os.path.lexists(each)]):
                folder.mkdir()
                undo.callback(folder.rmdir)
            with files.new_file(path) as new:
                new.write_bytes(content)
            undo.callback(path.unlink)
        yield
        undo.pop_all()


def _name(folder: Path, wanted: str | None) -> str:
    """One that no other project's evaluator has. An earlier one from this very file may be succeeded."""

    def free(name: str) -> bool:
        return name not in registry.names() or registry.find(name).source == str(folder / drafts.EVALUATOR)

    if wanted and not free(wanted):
        raise InputError(
            f"An evaluator named {wanted} is registered already, from "
            f"{registry.find(wanted).source or 'the command line'}. Choose another --name."
        )
    stem = re.sub(r"[^A-Za-z0-9._-]+", "-", folder.name).strip("._-")[:80] or "project"
    numbered = (f"{stem}-{number}" for number in itertools.count(2))
    return wanted or next(filter(free, itertools.chain([stem], numbered)))
