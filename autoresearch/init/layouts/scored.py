"""What layouts share whose evaluator takes the path of one program, and gives it a `combined_score`."""

import dataclasses
import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from autoresearch.errors import Declined, InputError
from autoresearch.init import holdout, metrics, probe
from autoresearch.init.dialogue import Answers, Dialogue, Question, yes_or_no
from autoresearch.init.drafts import EvaluatorDraft
from autoresearch.init.layouts.task import Task, first_draft, pythons, try_once
from autoresearch.init.objective import choose_mutable
from autoresearch.init.survey import Survey, literal
from autoresearch.util.text import last_lines, listing
from autoresearch.util.units import show_score, show_seconds

_SCORE = "combined_score"
# These would measure the evaluator's process, while the candidate works in another.
_OF_OWN_PROCESS = re.compile(
    r"\b(process_time|thread_time|tracemalloc|getrusage|memory_info|settrace|cProfile)"
)
# Not time.time(), with which most evaluators only report how long they took.
_TIMES_IT = re.compile(r"perf_counter|process_time|timeit|speed_?up", re.IGNORECASE)
_NOT_ISOLATED = "The candidate is NOT isolated, and can forge its score: {}. Read each kept diff."

Findings = dict[str, Any]  # what the adapter reports with --survey


def choose(survey: Survey, answers: Answers, script: str, programs: list[str]) -> str:
    named = [path for path in answers.mutable if (survey.folder / path).is_file()]
    if not (found := named or programs):
        raise InputError(f"Which file does {script} evaluate? Name it with --mutable FILE.")
    return found[0]


def task(
    source: str, survey: Survey, name: str, words: list[str], answers: Answers, dialogue: Dialogue
) -> Task:
    """`words` are the adapter, the task's evaluator and its program."""
    mutable = choose_mutable(
        survey, [], dataclasses.replace(answers, mutable=answers.mutable or [literal(words[2])]), dialogue
    )
    draft = first_draft(survey, name, ["python", *words], answers)
    draft.metric = answers.metric or _SCORE
    usual = "maximize" if draft.metric == _SCORE else metrics.direction(draft.metric)
    if not (direction := answers.direction or usual):
        raise InputError(f"Should {draft.metric} go down or up? Add --minimize or --maximize.")
    draft.direction = direction
    draft.command += [f"--metric={draft.metric}"] if draft.metric != _SCORE else []
    return Task(source, draft, mutable)


def try_out(
    task: Task,
    survey: Survey,
    answers: Answers,
    dialogue: Dialogue,
    settings: list[str],
    seconds: float,
    thresholds: Sequence[float] = (),
) -> Findings:
    """Run the evaluator, and complete the task with what that shows. The files `settings` are frozen too."""
    draft = task.evaluator
    script, program = draft.command[2:4]
    own = {
        path: text
        for path, text in survey.reached([script]).items()
        if path in survey.paths and path != program
    }
    others = [*own, *filter(survey.paths.__contains__, settings)]
    draft.frozen = draft.frozen or survey.rooted(map(literal, dict.fromkeys(others)))
    code = "\n".join(text for path, text in own.items() if path.endswith(".py"))
    measured, draft.timed = _OF_OWN_PROCESS.search(code), bool(_TIMES_IT.search(code))
    obstacle = f"the evaluator measures its own process with {measured[0]}" if measured else ""
    dialogue.tell(f"This is {task.source}. Trying {script} on a copy of the last commit.")
    found, obstacle = _try(draft, survey, dialogue, obstacle, seconds)
    if found["reads_original"]:
        copy = f"program{Path(program).suffix}"
        raise Declined(
            f"The evaluator also reads {program} by its name, so an edit there would change what it compares with. "
            f"Nothing was written. Let a copy change:\n  cp {shlex.quote(program)} {copy} && git add {copy} && "
            f"git commit -qm 'Add the program to improve' {copy} && autoresearch init --mutable {copy}"
        )
    draft.timeout = answers.timeout or show_seconds(seconds * len(found["stages"]))
    _score(task, found, list(thresholds))
    task.remains_open = _remains_open(task, found, obstacle)
    if answers.holdout:
        cases = holdout.read_cases(survey, answers.holdout)
        draft.splits = {"dev": cases.path, "holdout_fraction": holdout.FRACTION, "id": cases.id}
        draft.command += [f"--data={cases.path}", "--split={data}"]
        draft.frozen = [each for each in draft.frozen if each not in survey.rooted([cases.path])]
    elif answers.exact is None and dialogue.prompt:
        text = "Is the score the job itself, as a packing's size is, and not a test on a sample of cases?"
        draft.exact = dialogue.ask(Question(text, "--exact", "no"), yes_or_no)
    return found


def _try(
    draft: EvaluatorDraft, survey: Survey, dialogue: Dialogue, obstacle: str, seconds: float
) -> tuple[Findings, str]:
    """Settle the command's Python, and whether it isolates. Also returns why it does not."""

    def attempt(*options: str) -> Findings:
        # It evaluates three programs, in up to three stages each.
        tried = dataclasses.replace(draft, command=[*draft.command, *options, "--survey"])
        tried.timeout = draft.timeout or show_seconds(9 * seconds)
        probed = try_once(tried, survey, dialogue)
        if probed.result.score is None:
            raise Declined(
                f"{probe.explain_failure(survey, tried.without_splits(), probed)}\nNothing was written."
            )
        draft.rewrites = list(map(literal, probed.rewrites))
        return dict(json.loads(probed.result.feedback), log=probed.result.log, probed=probed)

    lacking = None
    for draft.command[0] in pythons(survey):
        found = attempt(*(["--in-process"] if obstacle else []))
        if not (found["fault"] or found["signs"]) or not (lacking := _lacking(found)):
            break
    else:
        raise Declined(_install(survey, str(lacking)))
    if found["isolated"] and (found["fault"] or found["signs"].keys() & {"raised", "zero"}):
        plain = attempt("--in-process")
        if not plain["fault"] and (
            found["fault"] or found["signs"].keys() - plain["signs"].keys() - {"raised"}
        ):
            found, obstacle = plain, "the evaluator cannot score it in another process"
    if found["fault"]:
        probed = found["probed"]
        printed = last_lines(found["log"].partition(b"\n")[2], 8)
        probed.result.reason = None
        probed.result.detail = (
            f"A run needs a first program that scores. {found['fault']}".strip()
            + (f"\nThe last lines printed:\n{printed}" if printed.strip() else "")
            + "\nInstall or correct what that names, and run `init` again. A download belongs in --setup COMMAND."
        )
        raise Declined(
            f"{probe.explain_failure(survey, draft.without_splits(), probed)}\nNothing was written."
        )
    draft.command += ["--in-process"] if obstacle else []
    return found, obstacle


def _lacking(found: Findings) -> str | None:
    said = f"{found['fault']} {found['signs']} {found['log'].decode(errors='replace')}"
    return match[1] if (match := re.search(r"No module named \\?'(\w+)", said)) else None


def _install(survey: Survey, module: str) -> str:
    wanted = "-r requirements.txt" if (survey.folder / "requirements.txt").is_file() else module
    wanted = "shinka-evolve" if module == "shinka" else wanted
    if environment := survey.environment():
        command = f"{shlex.quote(environment)}/bin/python -m pip install {wanted}"
    else:
        command = f"python3 -m venv .venv && .venv/bin/python -m pip install {wanted}"
    return (
        f"The task needs the module {module}. Nothing was written. If it is a file of yours, commit it. "
        f"Otherwise install its package, and run `init` again:\n  {command}"
    )


def _score(task: Task, found: Findings, thresholds: list[float]) -> None:
    """Tell the adapter what the baseline is like, so that it can tell a failure from a score."""
    draft = task.evaluator
    if found["mean_of"]:
        draft.command += [f"--mean-of={name}" for name in found["mean_of"]]
        task.notes.append(
            f"The evaluator gives no {_SCORE}, so that is the mean of {listing(found['mean_of'], 20)}. "
            "To improve one of them, use --metric."
        )
    if passed := found["stages"][: found["passed"]]:
        draft.command.append(f"--passes={len(passed)}")
    if passed and (draft.metric, draft.direction) == (_SCORE, "maximize"):
        draft.stages = [
            {"name": name, "threshold": least} for name, least in zip(passed, thresholds, strict=False)
        ]
        # A noisy baseline misses a threshold now and then, so that cannot be a failure.
        draft.command.append(f"--at-most={found['score']}")
    if found["scored_by"] in found["stages"][1:]:
        draft.command.append(f"--scored-by={found['scored_by']}")
    if found["stopped"]:
        task.notes.append(f"{found['stopped']} As in OpenEvolve, that is its score until it passes.")
    draft.command += [f"--allow={sign}" for sign in found["signs"]]
    draft.command += ["--allow=object"] if found["objects"] else []
    draft.command += [f"--zeroed={name}" for name in found["zeroed"]]
    if found["if_broken"] not in (None, 0, found["score"]):
        draft.command.append(f"--fails-with={found['if_broken']}")
    task.source += f", whose program scores {show_score(found['score'])}"


def _remains_open(task: Task, found: Findings, obstacle: str) -> list[str]:
    if obstacle:
        first = _NOT_ISOLATED.format(obstacle)
    elif found["escapes"]:
        first = _NOT_ISOLATED.format("the evaluator runs it by other means than an import")
    elif not found["isolated"]:
        first = (
            "The evaluator does not import the candidate. If it compiles or runs it, the candidate is NOT isolated, "
            "and can forge its score. If it only reads it as text, nothing of it runs."
        )
    elif len(task.mutable) > 1:
        first = _NOT_ISOLATED.format("the evaluator may import the other mutable files")
    else:
        first = (
            "The candidate runs in a confined process, and cannot write the score. The evaluator may still believe "
            "what it returns, such as a value that it claims to have reached."
        )
        first += (
            " It uses the candidate's objects, which can answer as they like." if found["objects"] else ""
        )
    return [first, "The proposer and the candidate can read the evaluator, and any answers that it holds."]
