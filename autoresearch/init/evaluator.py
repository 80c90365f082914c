"""Work out the evaluator: its command, what that needs in order to run, and which of its numbers is the metric."""

import dataclasses
import os
import shlex
from collections.abc import Sequence
from functools import cache, partial

from autoresearch.config import timing
from autoresearch.config.evaluator import HOST_METRICS
from autoresearch.errors import Declined, InputError
from autoresearch.init import holdout, probe, toolchains
from autoresearch.init.dialogue import STEPS, Answers, Dialogue, Question, menu, words
from autoresearch.init.drafts import EVALUATOR, EvaluatorDraft
from autoresearch.init.metrics import Offer
from autoresearch.init.probe import ProbeResult
from autoresearch.init.survey import Survey, literal, named
from autoresearch.util import text
from autoresearch.util.units import show_seconds

_QUICK = 60  # seconds; a slower command is not run a second time
_SLOW = 300  # seconds, beyond which the default timeout leaves a slower candidate too little room


def given_command(survey: Survey, answers: Answers) -> list[str] | None:
    """The command after `--`. A single argument is a whole line, unless it is the name of a file."""
    typed = answers.command
    if not typed:
        return None
    is_line = len(typed) == 1 and not os.path.exists(typed[0])
    return _read_command(survey, typed[0] if is_line else shlex.join(typed))


def command_question(default: str | None) -> Question:
    return Question("Which command measures this project?", "`-- COMMAND`", default, needs_agreement=True)


def step_question(step: str, guess: Sequence[str], note: str = "") -> Question:
    option, purpose = STEPS[step]
    default = " && ".join(guess) or None
    return Question(
        f"Which command {purpose}?{note}", f"{option} COMMAND ('' for none)", default, needs_agreement=True
    )


def metric_question(offers: Sequence[Offer] = ()) -> Question:
    width = max((len(offer.value) for offer in offers), default=0)
    choices = {offer.name: f"{offer.value:<{width}}  {offer.source}" for offer in offers}
    default = offers[0].name if offers else "the likeliest number that the command reports"
    return Question("Which number should improve?", "--metric NAME", default, choices, needs_agreement=True)


def direction_question(metric: str, default: str | None = None) -> Question:
    return Question(
        f"Should {metric} go down (minimize) or up (maximize)?", "--minimize or --maximize", default
    )


def choose(
    survey: Survey, name: str, answers: Answers, dialogue: Dialogue
) -> tuple[EvaluatorDraft, list[Offer]]:
    """The evaluator, and all the metrics that its command offers."""
    tried, probed = _find_working_command(survey, name, answers, dialogue)
    if probed.on_stderr:
        dialogue.warn(
            f"It prints {text.listing(probed.on_stderr)} on standard error, which is not read. "
            "To use that, end the command with 2>&1."
        )
    if probed.committed:
        _object_to_skipping(probed.committed, probed.offers[0], answers, dialogue)
    offer = _ask_metric(probed.offers, answers, dialogue)
    is_host_metric = offer.name in HOST_METRICS
    draft = dataclasses.replace(tried)
    if not is_host_metric:
        draft.result = None  # unless the offer names it, or it would be read in place of the output
    draft = dataclasses.replace(draft, **offer.keys, rewrites=list(map(literal, probed.rewrites)))
    if draft.exit_codes:
        dialogue.warn(
            f"It exited with status {draft.exit_codes[-1]} and still reported {offer.name}, so `exit_codes` allows "
            f"that status. If it means a fault, fix that and remove `exit_codes` from {EVALUATOR}."
        )
    if offer.name in ("@wall", "@cpu") and not answers.setup:
        draft.setup = [*draft.setup, *map(words, toolchains.bytecode(survey, draft.command))]
    if draft.format or timing.is_likely(offer.name, offer.value):
        draft.profile = toolchains.profile(draft.command)
    certain = "minimize" if is_host_metric or draft.format else None
    question = direction_question(offer.name, offer.direction)
    draft.direction = dialogue.ask(question, _read_direction, answers.direction or certain)
    _offer_same_output(survey, draft, probed, offer, answers, dialogue)
    frozen = answers.frozen or survey.frozen(draft.command, reports=not is_host_metric)
    if (
        not answers.frozen
    ):  # a script that the benchmark never reaches could only be changed to hide something
        scripts = {path for each in draft.same_output for path in named(each) if path in survey.paths}
        frozen = [*frozen, *map(literal, sorted(scripts - survey.reached(draft.command).keys()))]
    draft.frozen = survey.rooted(filter(None, dict.fromkeys(frozen)))
    draft.frozen = [each for each in draft.frozen if answers.frozen or each not in draft.rewrites]
    if probed.result.seconds > _SLOW and not answers.timeout:
        draft.timeout = show_seconds(3 * probed.result.seconds)
    if not draft.checks:
        draft.suggested_checks = list(map(words, toolchains.guess(survey, draft.command).checks))

    def is_same_on_another_seed() -> bool:
        if probed.result.seconds > _QUICK:  # `check` finds this out later, without a question
            return False
        dialogue.tell("Trying it again, on another seed.")
        again = probe.run(tried.without_splits(), survey.repository, offer.name, dialogue.tell, seed_index=1)
        return any((each.name, each.value) == (offer.name, offer.value) for each in again.offers)

    holdout.choose(survey, draft, answers, dialogue, offer.has_cases, is_same_on_another_seed)
    return draft, probed.offers


def _offer_same_output(
    survey: Survey,
    draft: EvaluatorDraft,
    probed: ProbeResult,
    offer: Offer,
    answers: Answers,
    dialogue: Dialogue,
) -> None:
    """A faster program that gives another result is the commonest false gain."""
    draft.same_output = [_read_command(survey, line) for line in answers.same_output if line]
    if answers.same_output or not (draft.format or timing.is_likely(offer.name, offer.value)):
        return
    # The command itself will do if the host measures it, and it prints no number that could be a time.
    times = [
        each
        for each in probed.offers
        if each.name not in HOST_METRICS and timing.is_likely(each.name, each.value)
    ]
    draft.suggested_output = draft.command if probed.prints and not times else ["python", "print_result.py"]
    if dialogue.prompt:
        text = "Which command prints the program's result, which no speed-up may change? Say `none` to go without."
        question = Question(text, "--same-output COMMAND", "none")
        draft.same_output = dialogue.ask(
            question, lambda line: [] if line == "none" else [_read_command(survey, line)]
        )


def _find_working_command(
    survey: Survey, name: str, answers: Answers, dialogue: Dialogue
) -> tuple[EvaluatorDraft, ProbeResult]:
    """Try the command until it succeeds. A person may correct the step that failed; without one, it raises."""
    read_command = partial(_read_command, survey)
    command = given_command(survey, answers)
    command = command or dialogue.ask(command_question(toolchains.guess(survey).benchmark), read_command)
    given = {"setup": answers.setup, "check": answers.checks}
    steps = {step: [words(line) for line in lines if line] for step, lines in given.items() if lines}
    confirm = cache(partial(_confirm_guess, dialogue))  # so that each guess is asked about only once
    while True:
        toolchain = toolchains.guess(survey, command)
        draft = first_draft(survey, name, command, toolchain, answers)
        draft.setup = steps["setup"] if "setup" in steps else confirm("setup", *toolchain.setup)
        draft.checks = steps["check"] if "check" in steps else confirm("check", *toolchain.checks)
        dialogue.tell(_plan(draft))
        probed = probe.run(draft.without_splits(), survey.repository, answers.metric, dialogue.tell)
        if probed.offers:
            return draft, probed
        failure = probe.explain_failure(survey, draft.without_splits(), probed)
        if dialogue.prompt is None:
            raise Declined(f"{failure}\nNothing was written.")
        dialogue.tell(f"\n{failure}\n")
        if (step := probed.result.reason) in STEPS:
            steps[step] = _ask_step(dialogue, step)
            continue
        if probed.not_built:
            build = _one_line(draft.setup)
            answer = dialogue.ask(Question("Which command builds it?", "--setup", build), words)
            steps["setup"] = draft.setup if answer == words(build) else [answer]
        line = command[2] if command[:2] == ["sh", "-c"] and command[2:] else shlex.join(command)
        command = dialogue.ask(command_question(line), read_command)


def _read_command(survey: Survey, line: str) -> list[str]:
    command = words(line)
    if new := survey.uncommitted_scripts(command):
        raise InputError(
            f"The command needs {text.listing(new)}, and a run sees only what is committed. First run:\n"
            f"  git add {shlex.join(new)} && git commit -m 'Add a benchmark'"
        )
    return command


def _confirm_guess(dialogue: Dialogue, step: str, *guess: str) -> list[list[str]]:
    """A guessed build or test suite is the repository's code, and runs only if someone agrees to it.

    --yes agrees to the build, without which nothing can be measured. Tests can wait until a person has looked.
    """
    if not guess:
        return []
    if step == "check" and dialogue.prompt is None:
        options = " ".join(f"--check {shlex.quote(line)}" for line in guess)
        dialogue.warn(
            f"The tests were left out, since nobody agreed to run them, so a wrong answer can win. To add them, "
            f"give {options}; or uncomment `checks` in {EVALUATOR}, and register that again."
        )
        return []
    return _ask_step(dialogue, step, guess)


def _ask_step(dialogue: Dialogue, step: str, guess: Sequence[str] = ()) -> list[list[str]]:
    question = step_question(step, guess, " It is run now, in the sandbox. Say `none` to go without.")

    def read(line: str) -> list[list[str]]:
        if line == "none":
            return []
        return list(map(words, guess if line == question.default else [line]))

    return dialogue.ask(question, read)


def first_draft(
    survey: Survey, name: str, command: list[str], toolchain: toolchains.Toolchain, answers: Answers
) -> EvaluatorDraft:
    command, result = probe.with_result_file(command, toolchain.benchmark or "")
    built = list(filter(None, answers.cache or toolchain.cache))
    given = survey.rooted(filter(None, answers.link))
    guessed = [] if "" in answers.link else survey.links(command, [*built, result] if result else built)
    # A credential file is made readable only if the user linked it by name.
    named = {str(survey.repository.root / path) for path in given}
    return EvaluatorDraft(
        name,
        command,
        result=result and survey.rooted([result])[0],
        workdir=survey.workdir,
        link=list(dict.fromkeys([*survey.rooted(guessed), *given])),
        readable=[path for path in survey.credential_files() if path in named],
        cache=survey.rooted(built),
        env=toolchain.env,
        pass_env=list(answers.pass_env),
        timeout=answers.timeout,
        network=answers.network,
    )


def _one_line(commands: list[list[str]]) -> str:
    return " && ".join(map(shlex.join, commands))


def _plan(draft: EvaluatorDraft) -> str:
    steps = {
        "link": ", ".join(draft.link),
        "build": _one_line(draft.setup),
        "test": _one_line(draft.checks),
        "measure": shlex.join(draft.command),
    }
    return f"Trying it once, on a copy of the last commit:{menu({k: v for k, v in steps.items() if v})}"


def _object_to_skipping(committed: Offer, likeliest: Offer, answers: Answers, dialogue: Dialogue) -> None:
    message = (
        f"The committed {committed.keys['result']} holds {committed.name}, but the command did not write that "
        "file. It must do so each time. If it skips what is up to date, force it, as `dvc repro --force` and "
        "`make -B` do."
    )
    if answers.metric:
        raise Declined(f"The command reported no {answers.metric}. {message} Nothing was written.")
    if not dialogue.prompt:
        raise Declined(
            f"{message} To improve {likeliest.name} instead, give --metric {shlex.quote(likeliest.name)}. "
            "Nothing was written."
        )
    dialogue.warn(message)


def _ask_metric(offers: list[Offer], answers: Answers, dialogue: Dialogue) -> Offer:
    question = metric_question(offers)

    def read(name: str) -> Offer:
        if offer := next((each for each in offers if each.name == name), None):
            return offer
        raise InputError(f"The command reported no {name}. Choose one of these:{menu(question.choices)}")

    chosen = dialogue.ask(question, read, answers.metric)
    if not (answers.metric or dialogue.prompt):
        others = text.listing([each.name for each in offers if each is not chosen], 15)
        dialogue.tell(f"Chose {chosen.name}. With --metric you can choose among {others}.")
    return chosen


def _read_direction(word: str) -> str:
    if word.lower() in ("minimize", "minimise", "min", "down", "lower"):
        return "minimize"
    if word.lower() in ("maximize", "maximise", "max", "up", "higher"):
        return "maximize"
    raise InputError("Answer minimize or maximize.")
