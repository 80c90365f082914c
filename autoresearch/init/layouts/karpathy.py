"""A task in the layout of karpathy/autoresearch: `program.md`, `prepare.py` and `train.py`."""

import ast
import dataclasses
import os
import re
import shutil
from pathlib import Path

from autoresearch.errors import Declined, InputError
from autoresearch.init import metrics
from autoresearch.init.dialogue import Answers, Dialogue
from autoresearch.init.layouts import karpathy_files
from autoresearch.init.layouts.karpathy_files import Score
from autoresearch.init.layouts.task import Task, first_draft, pythons
from autoresearch.init.objective import choose_mutable
from autoresearch.init.survey import Survey
from autoresearch.search.preflight import seeds
from autoresearch.util.text import decode_file, listing
from autoresearch.util.units import show_seconds

_FILES = _PROGRAM, _PREPARE, _TRAIN = "program.md", "prepare.py", "train.py"
_DEPENDENCIES = ("pyproject.toml", "uv.lock", ".python-version", "requirements.txt")
_ADAPTER = "{dir}/autoresearch_eval_karpathy.py"
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "KERNELS_CACHE")  # they say where a downloaded kernel is
_QUICK = 10  # seconds of training, up to which `init` runs `check`
_OVERRUN = 1.05  # of the time budget, since the last step ends after it
_START_UP = 300  # seconds to load, compile and evaluate


def matches(folder: Path) -> list[str]:
    return list(_FILES) if all((folder / name).is_file() for name in _FILES) else []


def read(survey: Survey, name: str, answers: Answers, dialogue: Dialogue) -> Task:
    if answers.config or answers.holdout:
        raise InputError(
            f"{_PREPARE} has this task's settings and data, so leave out --config and --holdout."
        )
    program, prepare, train = (
        decode_file((survey.folder / each).read_bytes(), each).replace("\r\n", "\n") for each in _FILES
    )
    script = _parsed(_TRAIN, train)
    score = _choose_score(list(karpathy_files.scores(script, _parsed(_PREPARE, prepare))), program, answers)
    direction = answers.direction or karpathy_files.direction(program, score.metric)
    if not (direction := direction or metrics.direction(score.metric)):
        raise InputError(f"Should {score.metric} go down or up? Add --minimize or --maximize.")
    constant, seconds = karpathy_files.time_budget(prepare) or (None, 0)
    data, downloads = karpathy_files.data_folder(prepare, program), "get_kernel(" in train
    python = _prepared_python(survey, data, downloads)

    options = {"item": score.item, "budget": constant, "data": data}
    command = [*python, _ADAPTER, _TRAIN, score.metric, score.function]
    command += [f"--{option}={value}" for option, value in options.items() if value]
    command += ["--reads-val"] if re.search(r"""["']val["']""", train) else []
    draft = first_draft(survey, name, command, answers)
    draft.metric, draft.direction = score.metric, direction
    own = filter(survey.paths.__contains__, (_PREPARE, _PROGRAM, *_DEPENDENCIES))
    draft.frozen = draft.frozen or survey.rooted(own)
    draft.env = {each: os.environ[each] for each in _CACHE_VARIABLES if downloads and each in os.environ}
    limit = karpathy_files.time_limit(program) or 0
    if limit <= seconds:  # program.md has no rule, or one for a shorter budget
        limit = seconds and seconds + max(seconds, _START_UP)
    draft.timeout = answers.timeout or (show_seconds(limit) if limit else None)
    if seconds and "training_seconds" in dict(karpathy_files.printed(script)):
        draft.constraints = {"training_seconds": {"max": round(seconds * _OVERRUN, 3)}}

    mutable = choose_mutable(
        survey, [], dataclasses.replace(answers, mutable=answers.mutable or [_TRAIN]), dialogue
    )
    task = Task(
        "a task in the layout of karpathy/autoresearch", draft, mutable, context=survey.rooted([_PREPARE])
    )
    goal, left_out = karpathy_files.goal(program)
    task.goal = (
        f"{direction.capitalize()} {score.metric}, which is what `{score.function}` of {_PREPARE} last returned. "
        "Leave that module and its constants alone, keep the summary that the script prints, and do not train on "
        f"the validation data.\n\n{goal}"
    ).strip()
    task.not_carried = ["results.tsv (see `history`)", "the branch (see `export`)"]
    task.not_carried += [f'the section "{title}"' for title in left_out]
    task.is_slow = not 0 < seconds <= _QUICK
    if task.is_slow:
        task.budget = {"time": "8h"}
        each = f"trains for {show_seconds(seconds)}" if seconds else "is a whole training run"
        task.notes.append(f"Each evaluation {each}, and `check` makes two or more.")
    if downloads and not answers.network:
        task.notes.append(
            f"{_TRAIN} downloads a kernel when it first starts, and an evaluation has no network. So start it once "
            "by hand, if you have not."
        )
    if re.search(r"(?i)simplicity|soft constraint", goal):
        task.notes.append(
            f"Only {score.metric} decides. To weigh memory or simpler code too, set `constraints` or `tie_break`."
        )
    task.notes.append(_what_is_proven(survey, command))
    task.remains_open = [
        f"The score is what {score.function} returns, not what {_TRAIN} prints. But both share a process: a model "
        "that returns a false loss, a changed tokenizer or library, a disguised read of the validation data and an "
        "attack on our checks are not caught. Read each kept diff.",
        f"{_TRAIN} keeps its own time. If it misreports that, it can train until the timeout. Once you know how "
        'long the baseline takes, bound "@wall" under `constraints`.',
    ]
    return task


def _parsed(name: str, source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{name} cannot be read as Python: {error}. Fix that, and commit it.") from None


def _choose_score(scores: list[Score], program: str, answers: Answers) -> Score:
    """The one that program.md sets as the goal, or else names most."""
    wanted = [each for each in scores if answers.metric in (None, each.metric)]
    if not wanted:
        others = f"Choose {listing(each.metric for each in scores)} with --metric. " if scores else ""
        raise InputError(
            f"{_TRAIN} prints no {answers.metric or 'score'} that a function of {_PREPARE} returned. {others}"
            "To use a number that it only prints, which a candidate could forge:\n"
            f"  autoresearch init --metric {answers.metric or 'NAME'} --mutable {_TRAIN} -- uv run {_TRAIN}"
        )
    return max(
        wanted,
        key=lambda each: (bool(karpathy_files.direction(program, each.metric)), program.count(each.metric)),
    )


def _prepared_python(survey: Survey, data: str | None, downloads: bool) -> list[str]:
    """The command that starts the task's Python. An evaluation has no network, so all else must be there."""
    environment, missing = survey.environment(), {}
    has_project = "pyproject.toml" in survey.paths
    uses_uv = "uv.lock" in survey.paths or (has_project and "uv run" in survey.read(_PROGRAM))
    uv_will_do = not environment or (environment == ".venv" and shutil.which("uv"))
    python = ["uv", "run", "python"] if uses_uv and uv_will_do else pythons(survey)[:1]
    if uses_uv and not environment:
        missing["its environment"] = "uv sync --compile-bytecode"
    if data and not any(Path(data).expanduser().glob("*")):
        missing[f"its data in {data}"] = " ".join([*python, _PREPARE])
    if missing:
        kernel = [f"{' '.join(python)} {_TRAIN}   # downloads a kernel; stop it once it trains"] * downloads
        steps = "\n  ".join([*missing.values(), *kernel])
        raise Declined(
            f"The task lacks {' and '.join(missing)}. Nothing was written. Run this, then `init` again:\n  {steps}"
        )
    return python


def _what_is_proven(survey: Survey, command: list[str]) -> str:
    scope = "for this one validation set, on which the search also selects"
    if place := seeds.Seeding.of(survey.reached(command)).fixed:
        return (
            f"The seed is fixed at {place}, so a gain is measured but NOT proven: it may be that seed's luck. Make "
            f'each seed int(os.environ.get("AUTORESEARCH_SEED", 42)) and commit. Then a gain can be proven {scope}.'
        )
    return f"If the score varies between evaluations, a gain can be proven {scope}."
