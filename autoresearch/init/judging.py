"""Settle the evaluator: the command, what it needs around it, and which of its numbers counts."""

import errno
import os
import re
import shlex
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from autoresearch.config.evaluator import HOST_METRICS, Evaluator
from autoresearch.config.fields import split_command
from autoresearch.config.load import validate
from autoresearch.errors import Declined, InputError
from autoresearch.evaluation.credentials import Credentials
from autoresearch.evaluation.results import Result
from autoresearch.init import probe, proving, toolchains
from autoresearch.init.dialogue import Answers, Dialogue, Question, menu
from autoresearch.init.drafts import EVALUATOR, Table
from autoresearch.init.metrics import Offer
from autoresearch.init.survey import Survey
from autoresearch.search.preflight import clues
from autoresearch.util import text
from autoresearch.util.units import show_seconds

_STEPS = {"setup": ("setup", "--setup", "builds it"), "check": ("checks", "--check", "tests it")}
_OFFLINE = re.compile(r"name resolution|resolve host|network is unreachable|offline|dns error", re.IGNORECASE)
_PATIENCE = 60  # seconds, for a second try of the command
_LONG = 300  # seconds, beyond which the default timeout leaves a slower candidate too little room


def settle(
    survey: Survey, name: str, objective_path: Path, answers: Answers, dialogue: Dialogue
) -> tuple[Table, list[Offer]]:
    """The keys of the evaluator file, and all the metrics that were on offer."""
    table, seen = _working(survey, name, objective_path, answers, dialogue)
    probed = dict(table)
    if seen.unread:
        dialogue.warn(
            f"It prints {text.listing(seen.unread)} on standard error, which is not read. "
            "To use that, end the command with 2>&1."
        )
    offer = _metric(seen.offers, answers, dialogue)
    question = Question(
        f"Should {offer.name} go down (minimize) or up (maximize)?",
        "--minimize or --maximize",
        offer.direction,
    )
    certain = "minimize" if offer.name in HOST_METRICS or "format" in offer.keys else None
    direction = dialogue.ask(question, _direction, answers.direction or certain)
    if "result" not in offer.keys and offer.name not in HOST_METRICS:
        table["result"] = None  # or it would be read in place of the output
    frozen = survey.frozen(table["command"], reports=offer.name not in HOST_METRICS)
    table |= offer.keys | {"direction": direction, "frozen": survey.rooted(_given(answers.frozen, frozen))}
    if seen.result.seconds > _LONG and not answers.timeout:
        table["timeout"] = show_seconds(3 * seen.result.seconds)

    def repeats() -> bool:
        if seen.result.seconds > _PATIENCE:  # `check` says the same later, without a question
            return False
        dialogue.tell("Trying it again, on another seed.")
        again = _try(survey, probed, objective_path, offer.name, dialogue, index=1)
        return any((each.name, each.value) == (offer.name, offer.value) for each in again.offers)

    if not table["checks"]:
        table["suggested_checks"] = list(map(words, toolchains.guess(survey, probed["command"]).checks))
    return table | proving.settle(survey, table, answers, dialogue, offer.has_cases, repeats), seen.offers


def _try(
    survey: Survey, table: Table, objective_path: Path, metric: str | None, dialogue: Dialogue, index: int = 0
) -> probe.Sighting:
    return probe.run(_timed(table), survey.repository, metric, dialogue.tell, index)


def _timed(table: Table) -> Evaluator:
    """Until the metric is chosen, any command has this one."""
    return validate(Evaluator, table | {"metric": "@wall", "direction": "minimize"}, "The evaluator")


def words(line: str) -> list[str]:
    """A line that needs a shell gets one."""
    if not line.strip():
        raise InputError("Give a command, as in `python bench.py`.")
    try:
        shlex.split(line)
    except ValueError:
        raise InputError(f"{line!r} has a quote that is not closed.") from None
    try:
        return split_command(line)
    except ValueError:
        return ["sh", "-c", line]


def _given(answer: Sequence[str], guess: Sequence[str]) -> list[str]:
    return list(filter(None, answer or guess))


def _working(
    survey: Survey, name: str, objective_path: Path, answers: Answers, dialogue: Dialogue
) -> tuple[Table, probe.Sighting]:
    """Try until the command succeeds. A person may mend the step that failed; for a script that is the end."""
    typed = answers.command
    given = typed[0] if len(typed) == 1 and not os.path.exists(typed[0]) else shlex.join(typed) or None
    default = toolchains.guess(survey).benchmark
    mended: Table = {}
    agreed = lru_cache(partial(_agreed, dialogue))  # so that one guess is asked about once
    while True:
        question = Question("Which command measures this project?", "`-- COMMAND`", default, weighty=True)
        command = dialogue.ask(question, lambda line: _committed(survey, words(line)), given)
        toolchain = toolchains.guess(survey, command)
        table = {"name": name} | _around(survey, toolchain, command, answers)
        for step, (key, *_) in _STEPS.items():
            named, guess = getattr(answers, key), getattr(toolchain, key)
            if key in mended:
                table[key] = mended[key]
            else:
                table[key] = [words(line) for line in filter(None, named)] if named else agreed(step, *guess)
        dialogue.tell(_plan(table))
        evaluator, seen = _timed(table), _try(survey, table, objective_path, answers.metric, dialogue)
        if seen.offers:
            return table, seen
        trouble = _trouble(survey, evaluator, seen.result)
        if dialogue.prompt is None:
            raise Declined(f"{trouble}\nNothing was written.")
        dialogue.tell(f"\n{trouble}\n")
        default = given = command[2] if command[:2] == ["sh", "-c"] and command[2:] else shlex.join(command)
        if seen.result.reason in _STEPS:
            mended[_STEPS[seen.result.reason][0]] = _ask_step(dialogue, seen.result.reason)
        else:
            given = None
            if _unbuilt(evaluator, seen.result):
                build = " && ".join(map(shlex.join, evaluator.setup))
                answer = dialogue.ask(Question("Which command builds it?", "--setup", build), words)
                mended["setup"] = evaluator.setup if answer == words(build) else [answer]


def _agreed(dialogue: Dialogue, step: str, *guess: str) -> list[list[str]]:
    """A guessed build or test suite is the repository's code, and runs only if someone agrees to it.

    --yes agrees to the build, without which nothing can be measured. Tests can wait until a person has looked.
    """
    if not guess:
        return []
    if step == "check" and dialogue.prompt is None:
        flags = " ".join(f"--check {shlex.quote(line)}" for line in guess)
        dialogue.warn(
            f"The tests were left out, since nobody agreed to run them, so a wrong answer can win. To add them, "
            f"give {flags}; or take the comment mark off `checks` in {EVALUATOR}, and register that again."
        )
        return []
    return _ask_step(dialogue, step, guess)


def _ask_step(dialogue: Dialogue, step: str, guess: Sequence[str] = ()) -> list[list[str]]:
    _, flag, purpose = _STEPS[step]
    default = " && ".join(guess) or None

    def read(line: str) -> list[list[str]]:
        return [] if line == "none" else [words(each) for each in (guess if line == default else [line])]

    how = " It is run now, in the sandbox. Say `none` to go without." if dialogue.prompt else ""
    answer = f"{flag} COMMAND ('' for none)"
    return dialogue.ask(Question(f"Which command {purpose}?{how}", answer, default, weighty=True), read)


def _committed(survey: Survey, command: list[str]) -> list[str]:
    if new := survey.uncommitted_scripts(command):
        raise InputError(
            f"The command needs {text.listing(new)}, and a run sees only what is committed. First run:\n"
            f"  git add {shlex.join(new)} && git commit -m 'Add a benchmark'"
        )
    return command


def _around(survey: Survey, toolchain: toolchains.Toolchain, command: list[str], answers: Answers) -> Table:
    command, result = probe.exporting(command, toolchain.benchmark or "")
    cache = _given(answers.cache, toolchain.cache)
    guessed = survey.links(command, [*cache, *filter(None, [result])])
    links = answers.link if "" in answers.link else [*guessed, *answers.link]
    named = {str(survey.repository.root / path) for path in survey.rooted(filter(None, answers.link))}
    return {
        "command": command,
        "readable": [path for path in _credential_files(survey) if path in named] if named else [],
        "workdir": survey.workdir,
        "result": result and survey.rooted([result])[0],
        "link": list(dict.fromkeys(survey.rooted(filter(None, links)))),
        "cache": survey.rooted(cache),
        "env": toolchain.env,
        "pass_env": list(answers.pass_env),
        "timeout": answers.timeout,
        "network": answers.network,
    }


def _credential_files(survey: Survey) -> list[str]:
    """Those of the checkout, such as .env, which the sandbox hides even if they are linked."""
    root = survey.repository.root
    found = (name for each in Credentials([], [root]).find() for name in each.names)
    return [name for name in found if Path(name).is_relative_to(root) and ".git" not in Path(name).parts]


def _plan(table: Table) -> str:
    steps = {
        "link": ", ".join(table["link"]),
        "build": " && ".join(map(shlex.join, table["setup"])),
        "test": " && ".join(map(shlex.join, table["checks"])),
        "measure": shlex.join(table["command"]),
    }
    return f"Trying it once, on a copy of the last commit:{menu({k: v for k, v in steps.items() if v})}"


def _trouble(survey: Survey, evaluator: Evaluator, result: Result) -> str:
    """What went wrong, and the remedies that its output suggests."""
    log = text.decode(result.log)
    mentioned = partial(clues.names, log)

    lines = [result.detail or 'The command exited with status 75, which means "try later".']
    if result.reason in _STEPS:
        _, flag, purpose = _STEPS[result.reason]
        lines.append(f"Name the command that {purpose} with {flag} COMMAND, or go without: {flag} ''.")
    if _unbuilt(evaluator, result):
        lines.append("The build did not make it. Correct its path, or name the build with --setup COMMAND.")
    lacking = [path for path in survey.untracked if survey.rooted([path])[0] not in evaluator.untracked]
    hidden = [
        os.path.relpath(path, survey.folder)
        for path in _credential_files(survey)
        if path not in evaluator.readable
    ]
    if hidden:
        lines.append(
            f"Jobs cannot read {text.listing(hidden)}. If the command needs that, add --link {hidden[0]}."
        )
    lacking = [path for path in lacking if path not in hidden]
    if lacking := [path for path in lacking if mentioned(path) or mentioned(Path(path).stem)]:
        lines.append(f"The copy lacks {text.listing(lacking)}. Commit it, or add --link {lacking[0]}.")
    unset = (name for name in os.environ if len(name) > 4 and name not in evaluator.pass_env)
    if variables := list(filter(mentioned, unset)):
        lines.append(f"It does not get your shell's variables. Add --pass-env {variables[0]}.")
    if _OFFLINE.search(log) and not evaluator.network:
        lines.append("Only the build has the network. Download there, or add --network.")
    if result.reason == "timeout":
        lines.append("Give it longer, as with --timeout 1h.")
    if changed := survey.repository.uncommitted():
        lines.append(f"The copy lacks your uncommitted changes to {text.listing(changed)}.")
    return "\n".join(lines)


def _unbuilt(evaluator: Evaluator, result: Result) -> bool:
    program = evaluator.command[0]
    missing = f"{os.strerror(errno.ENOENT)}: {program!r}" in (result.detail or "")
    return missing and "/" in program and bool(evaluator.setup)


def _metric(offers: list[Offer], answers: Answers, dialogue: Dialogue) -> Offer:
    width = max(len(offer.value) for offer in offers)
    choices = {offer.name: f"{offer.value:<{width}}  {offer.source}" for offer in offers}

    def chosen(name: str) -> Offer:
        if offer := next((each for each in offers if each.name == name), None):
            return offer
        raise InputError(f"The command reported no {name}. Choose one of these:{menu(choices)}")

    question = Question(
        "Which number should improve?", "--metric NAME", offers[0].name, choices, weighty=True
    )
    return dialogue.ask(question, chosen, answers.metric)


def _direction(word: str) -> str:
    for direction, others in (("minimize", "down lower minimise"), ("maximize", "up higher maximise")):
        if word.lower() in (direction, direction[:3], *others.split()):
            return direction
    raise InputError("Answer minimize or maximize.")
