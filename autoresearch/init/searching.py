"""Settle the objective: what may change, to what end, and who proposes."""

import shlex
import shutil

from autoresearch.config import keypaths
from autoresearch.config.load import validate
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.init.dialogue import Answers, Dialogue, Question
from autoresearch.init.drafts import Table
from autoresearch.init.judging import words
from autoresearch.init.survey import Survey, named
from autoresearch.proposers.agent import presets
from autoresearch.util.globs import Globs, literal

_HOST = {"@wall": "the running time", "@cpu": "the CPU time", "@rss": "the peak memory"}


def installed_agents() -> list[str]:
    return list(filter(shutil.which, presets.every()))


def proposer(answers: Answers, dialogue: Dialogue) -> Table:
    if answers.proposer:
        if answers.agent or answers.model:
            raise InputError("--proposer names a program of your own, so leave out --agent and --model.")
        return {"command": words(answers.proposer)}

    def chosen(name: str) -> Table:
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
    question = Question(
        "Which coding agent proposes the changes?", "--agent NAME", next(iter(choices)), choices
    )
    return dialogue.ask(question, chosen, answers.agent or (None if found else "none"))


def mutable(survey: Survey, judge: Table, answers: Answers, dialogue: Dialogue) -> list[str]:
    """What the person wants changed is taken out of the judge's `frozen`, if that was only a guess."""

    def chosen(line: str) -> list[str]:
        try:
            typed = survey.rooted(filter(None, (word.rstrip(",") for word in shlex.split(line))))
        except ValueError:
            raise InputError(f"{line!r} has a quote that is not closed.") from None
        table = {"goal": "-", "evaluator": "-", "proposer": {"kind": "manual"}, "mutable": typed}
        patterns = validate(Objective, table, "The objective").mutable
        if not Globs(keypaths.split(each)[0] for each in patterns).among(survey.committed):
            raise InputError(f"{line} matches no committed file. Paths start at {survey.folder}.")
        return patterns

    own = survey.rooted(path for path in named([answers.proposer or ""]) if path in survey.paths)
    guess = survey.mutable(Globs([*judge["frozen"], *map(literal, own)], wide=True))
    default = " ".join(shlex.quote(each) if " " in each else each for each in guess) or None
    question = Question("Which files may be changed?", "--mutable GLOB", default)
    patterns = dialogue.ask(question, chosen, shlex.join(answers.mutable) or None)
    if not answers.frozen:
        wanted = [keypaths.split(each)[0].removesuffix("/**") for each in patterns]
        judge["frozen"] = [each for each in judge["frozen"] if each.removesuffix("/**") not in wanted]
    return patterns


def goal(judge: Table, answers: Answers, dialogue: Dialogue) -> str:
    def chosen(line: str) -> str:
        if not line.strip():
            raise InputError("The goal cannot be empty. Say in a sentence what should improve.")
        return line.strip()

    what = "the benchmarks' time" if "format" in judge else _HOST.get(judge["metric"], judge["metric"])
    verb = "Lower" if judge["direction"] == "minimize" else "Raise"
    question = Question("What is the goal?", "--goal TEXT", f"{verb} {what}, and keep the results correct.")
    return dialogue.ask(question, chosen, answers.goal)
