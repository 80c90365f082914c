"""What a layout gives to `init`, and what layouts share."""

import dataclasses
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoresearch.evaluation import sources
from autoresearch.init import evaluator, probe, toolchains
from autoresearch.init.dialogue import Answers, Dialogue, words
from autoresearch.init.drafts import EvaluatorDraft
from autoresearch.init.survey import Survey


@dataclass
class Task:
    """Paths start at the repository's root. --goal, --attempts and the options for a proposer take precedence."""

    source: str  # as in "an OpenEvolve task"
    evaluator: EvaluatorDraft
    mutable: list[str]
    goal: str | None = None
    context: list[str] = field(default_factory=list)
    proposer: dict[str, Any] | None = None  # the table [proposer]
    budget: dict[str, Any] = field(default_factory=dict)
    not_carried: list[str] = field(default_factory=list)  # the names of its settings
    notes: list[str] = field(default_factory=list)  # sentences on what works differently here
    remains_open: list[str] = field(default_factory=list)  # sentences on how a candidate could still cheat
    is_slow: bool = False  # so `check` is left to the user


def first_draft(survey: Survey, name: str, command: list[str], answers: Answers) -> EvaluatorDraft:
    """An evaluator with what the options say, and with links to the environment and the data."""
    draft = evaluator.first_draft(survey, name, command, toolchains.Toolchain(), answers)
    draft.setup, draft.checks, draft.same_output = (
        [words(line) for line in lines if line]
        for lines in (answers.setup, answers.checks, answers.same_output)
    )
    draft.frozen = survey.rooted(filter(None, answers.frozen))
    draft.exact = bool(answers.exact)
    return draft


def pythons(survey: Survey) -> list[str]:
    """The task's own environment; or else the one on PATH, and then ours, which has numpy and scipy."""
    if environment := survey.environment():
        return [f"{environment}/bin/python"]
    return [*[*filter(shutil.which, ("python", "python3"))][:1], "{python}"]


def try_once(draft: EvaluatorDraft, survey: Survey, dialogue: Dialogue) -> probe.ProbeResult:
    """Nothing is registered yet, so the adapters that the command names come from a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        for name, path in {sources.HELPER: sources.helper(), **sources.adapters(draft.command)}.items():
            shutil.copyfile(path, Path(folder, Path(name).name))
        tried = dataclasses.replace(draft, command=[word.replace("{dir}", folder) for word in draft.command])
        return probe.run(tried.without_splits(), survey.repository, draft.metric, dialogue.tell)
