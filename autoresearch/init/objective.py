"""Work out the objective: the proposer, the files that may change, and the goal."""

import shlex
import shutil
from typing import Any

from autoresearch.config import keypaths
from autoresearch.config.load import validate
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.init.dialogue import Answers, Dialogue, Question, words
from autoresearch.init.drafts import EvaluatorDraft
from autoresearch.init.survey import Survey, literal, named
from autoresearch.proposers.agent import presets
from autoresearch.util.globs import Globs

_HOST = {"@wall": "the running time", "@cpu": "the CPU time", "@rss": "the peak memory"}


def installed_agents() -> list[str]:
    return list(filter(shutil.which, presets.every()))


def choose_proposer(
    answers: Answers, dialogue: Dialogue, own: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The table [proposer]. `own` is the one that a task came with."""
    if own and not (answers.agent or answers.proposer):
        return own | ({"model": answers.model} if answers.model else {})
    if answers.proposer:
        if answers.agent or answers.model:
            raise InputError("--proposer names a program of your own, so leave out --agent and --model.")
        return {"command": words(answers.proposer)}

    def read(name: str) -> dict[str, Any]:
        if name == "none":
            if answers.model:
                raise InputError("--model is for a coding agent. Name one with --agent.")
            return {"kind": "manual"}
        preset = presets.named(name, "proposer")
        if not shutil.which(name):
            raise InputError(f"{name} is not on PATH. Install it with `{preset.install}`, or choose `none`.")
        return {"agent": name, "model": answers.model}

    found = installed_agents()
    choices = dict.fromkeys(found, "installed") | {"none": "you, with `autoresearch submit`"}
    default = found[0] if found else "none"
    question = Question("Which coding agent proposes the changes?", "--agent NAME", default, choices)
    return dialogue.ask(question, read, answers.agent or (None if found else "none"))


def mutable_question(survey: Survey, frozen: list[str], answers: Answers) -> Question:
    proposers_own = survey.rooted(path for path in named([answers.proposer or ""]) if path in survey.paths)
    guess = survey.mutable(Globs([*frozen, *map(literal, proposers_own)], wide=True))
    default = " ".join(shlex.quote(each) if " " in each else each for each in guess) or None
    return Question("Which files may be changed?", "--mutable GLOB", default)


def choose_mutable(survey: Survey, frozen: list[str], answers: Answers, dialogue: Dialogue) -> list[str]:
    def read(line: str) -> list[str]:
        try:
            typed = survey.rooted(filter(None, (word.rstrip(",") for word in shlex.split(line))))
        except ValueError:
            raise InputError(f"{line!r} has a quote that is not closed.") from None
        table = {"goal": "-", "evaluator": "-", "proposer": {"kind": "manual"}, "mutable": typed}
        patterns = validate(Objective, table, "The objective").mutable
        if not Globs(keypaths.split(each)[0] for each in patterns).among(survey.committed):
            raise InputError(f"{line} matches no committed file. Paths start at {survey.folder}.")
        return patterns

    return dialogue.ask(mutable_question(survey, frozen, answers), read, shlex.join(answers.mutable) or None)


def without_mutable(frozen: list[str], mutable: list[str]) -> list[str]:
    """A guess at `frozen`, without what the user has chosen to be mutable."""
    wanted = [keypaths.split(each)[0].removesuffix("/**") for each in mutable]
    return [each for each in frozen if each.removesuffix("/**") not in wanted]


def choose_goal(draft: EvaluatorDraft, answers: Answers, dialogue: Dialogue) -> str:
    def read(line: str) -> str:
        if not line.strip():
            raise InputError("The goal cannot be empty. Say in a sentence what should improve.")
        return line.strip()

    what = "the benchmarks' time" if draft.format else _HOST.get(draft.metric, draft.metric)
    verb = "Lower" if draft.direction == "minimize" else "Raise"
    question = Question("What is the goal?", "--goal TEXT", f"{verb} {what}, and keep the results correct.")
    return dialogue.ask(question, read, answers.goal)
