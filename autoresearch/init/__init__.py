"""Set a repository up: look at it, ask, try the command once, and only then write and register."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from autoresearch.config.evaluator import HOST_METRICS, Evaluator
from autoresearch.config.load import parse
from autoresearch.config.objective import Objective
from autoresearch.errors import Declined, InputError, Warn
from autoresearch.evaluation import registry
from autoresearch.git.repository import Repository
from autoresearch.init import drafts, evaluator, holdout, layouts, metrics, toolchains
from autoresearch.init.dialogue import Answers, Dialogue, Question, yes_or_no
from autoresearch.init.layouts.task import Task
from autoresearch.init.metrics import Offer
from autoresearch.init.objective import (
    choose_goal,
    choose_mutable,
    choose_proposer,
    installed_agents,
    mutable_question,
    without_mutable,
)
from autoresearch.init.survey import Survey
from autoresearch.search import consent
from autoresearch.search.consent import permissions
from autoresearch.search.preflight import seeds
from autoresearch.util import files


@dataclass
class InitDraft:
    """All that `init` has worked out, before anything is written."""

    objective: Objective
    evaluator: Evaluator
    offers: list[Offer]
    contents: dict[Path, bytes]
    seeding: seeds.Seeding
    imported: Task | None


def is_set_up(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (drafts.OBJECTIVE, drafts.EVALUATOR))


def skill_alone(folder: Path, warn: Warn) -> dict[Path, bytes]:
    root = Repository.around(folder).root
    return drafts.only_new(drafts.skill(root), root, warn)


def draft(folder: Path, answers: Answers, dialogue: Dialogue) -> InitDraft:
    """This writes nothing, in the repository or in the registry."""
    if is_set_up(folder):
        raise Declined(_already_set_up(folder))
    layout = None if answers.command else layouts.find(folder)
    survey = Survey(Repository.require(folder), folder)
    name, root = _free_name(folder, answers.name), survey.repository.root
    _check_options(survey, answers, dialogue, bool(layout))
    if layout:
        task, offers = layout.read(survey, name, answers, dialogue), list[Offer]()
        task.evaluator.remarks += task.remains_open
    else:
        _require_answers(survey, answers, dialogue)
        chosen, offers = evaluator.choose(survey, name, answers, dialogue)
        task = Task("", chosen, choose_mutable(survey, chosen.frozen, answers, dialogue))
    chosen = task.evaluator
    if not answers.frozen:
        chosen.frozen = without_mutable(chosen.frozen, task.mutable)
    goal = task.goal if task.goal and answers.goal is None else choose_goal(chosen, answers, dialogue)
    proposer = choose_proposer(answers, dialogue, task.proposer)
    budget = task.budget | {"attempts": answers.attempts} if answers.attempts else task.budget
    text = drafts.objective_text(goal, name, task.mutable, proposer, budget or {"attempts": 20}, task.context)

    objective_path, evaluator_path = folder / drafts.OBJECTIVE, folder / drafts.EVALUATOR
    contents = {objective_path: os.fsencode(text), evaluator_path: os.fsencode(chosen.text())}
    extras = drafts.schemas(folder) | (drafts.skill(root) if _wants_skill(answers, dialogue) else {})
    return InitDraft(
        parse(Objective, contents[objective_path], objective_path),
        parse(Evaluator, contents[evaluator_path], evaluator_path),
        offers,
        contents | drafts.only_new(extras, root, dialogue.warn),
        seeds.Seeding.of(survey.reached(chosen.command)),
        task if layout else None,
    )


def _check_options(survey: Survey, answers: Answers, dialogue: Dialogue, is_imported: bool) -> None:
    """Refuse a wrong option before a long command runs. This asks nothing, since it only reads given answers."""
    if answers.config and not is_imported:
        raise InputError("--config is for a task of another tool, and this is none. Leave it out.")
    if answers.agent or answers.proposer or (answers.model and not (dialogue.prompt or is_imported)):
        choose_proposer(answers, dialogue)
    if answers.mutable:
        choose_mutable(survey, [], answers, dialogue)
    if answers.exact and answers.holdout:
        raise InputError(
            "--exact says that the inputs are no sample, and --holdout that they are. Choose one."
        )
    if answers.holdout:
        holdout.read_cases(survey, answers.holdout)


def _require_answers(survey: Survey, answers: Answers, dialogue: Dialogue) -> None:
    """If there is nobody to ask, name all the missing answers now, before any of the repository's code runs."""
    if dialogue.prompt:
        return
    command = evaluator.given_command(survey, answers)
    toolchain = toolchains.guess(survey, command or ())
    questions = []
    if not command:
        questions.append(evaluator.command_question(toolchain.benchmark))
    if toolchain.setup and not answers.setup:
        questions.append(evaluator.step_question("setup", toolchain.setup))
    if not answers.metric:
        questions.append(evaluator.metric_question())
    if not answers.mutable:
        questions.append(mutable_question(survey, [], answers))
    if missing := [f"\n  {each.unanswered()}" for each in questions if not dialogue.can_answer(each)]:
        raise InputError(
            f"init cannot ask questions here, so nothing was run or written. It needs to know:{''.join(missing)}"
        )
    metric = answers.metric
    if metric and not answers.direction and metric not in HOST_METRICS and not metrics.direction(metric):
        # This is no error yet, since the unit that the command prints may settle it, as in "p99: 12 ms".
        dialogue.warn(
            f"Unless its unit shows whether {metric} should go down or up, init will need --minimize or --maximize."
        )


def _already_set_up(folder: Path) -> str:
    existing = [name for name in (drafts.OBJECTIVE, drafts.EVALUATOR) if os.path.lexists(folder / name)]
    message = f"This folder has {' and '.join(existing)} already, and init overwrites nothing."
    if drafts.OBJECTIVE in existing:
        sources = {registry.find(name).source for name in registry.names()}
        step = "`autoresearch check`"
        if drafts.EVALUATOR in existing and str(folder / drafts.EVALUATOR) not in sources:
            step = f"`autoresearch evaluator add {drafts.EVALUATOR}`, then {step}"
        message += f" To continue, run {step}."
    return f"{message} To start again, run `rm {' '.join(existing)}` first."


def _wants_skill(answers: Answers, dialogue: Dialogue) -> bool:
    if answers.skill is not None or not installed_agents():
        return bool(answers.skill)
    text = "Add a skill to the repository, with which your coding agent can start and watch runs?"
    return dialogue.ask(Question(text, "--skill", "no"), yes_or_no)


def register(settings: Evaluator, folder: Path) -> registry.Registration:
    _free_name(folder, settings.name)  # the name may have been taken while the command ran
    return registry.add(settings, folder, folder / drafts.EVALUATOR, refresh=True)[0]


def trust(settings: Evaluator, folder: Path) -> None:
    """Grant the evaluator's permissions, which the user has typed as options. The objective needs none."""
    written = registry.Registration(settings.model_dump(), {}, "", 0, {}, str(folder / drafts.EVALUATOR), 0)
    consent.grant(Repository.around(folder), permissions.of_evaluator(written))


@contextmanager
def writing(contents: Mapping[Path, bytes]) -> Iterator[None]:
    """Create these files. If the block fails, remove them again, and any folders that were created for them."""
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


def _free_name(folder: Path, wanted: str | None) -> str:
    """A name that no other project's evaluator has. One that was registered from this same file may be reused."""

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
