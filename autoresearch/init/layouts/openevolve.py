"""An OpenEvolve task: `initial_program.*`, `evaluator.py` and a YAML file of settings."""

from pathlib import Path

from autoresearch.init.dialogue import Answers, Dialogue
from autoresearch.init.layouts import openevolve_config, scored
from autoresearch.init.layouts.task import Task
from autoresearch.init.survey import Survey

_EVALUATOR = "evaluator.py"
_ADAPTER = "{dir}/autoresearch_eval_openevolve.py"


def matches(folder: Path) -> list[str]:
    programs = _programs(folder)
    is_task = (folder / _EVALUATOR).is_file() and (programs or openevolve_config.files(folder))
    return [_EVALUATOR, *programs[:1]] if is_task else []


def _programs(folder: Path) -> list[str]:
    found = [path.name for path in folder.glob("init*_program.*") if path.is_file()]
    return sorted(found, key=lambda name: (not name.endswith(".py"), len(name), name))


def read(survey: Survey, name: str, answers: Answers, dialogue: Dialogue) -> Task:
    config = openevolve_config.read(survey.folder, answers.config)
    program = scored.choose(survey, answers, _EVALUATOR, _programs(survey.folder))
    task = scored.task("an OpenEvolve task", survey, name, [_ADAPTER, _EVALUATOR, program], answers, dialogue)
    draft, task.goal, task.budget = task.evaluator, config.goal, config.budget
    draft.command += [] if config.cascade is None else [f"--cascade={','.join(map(str, config.cascade))}"]
    draft.command += [f"--feature={each}" for each in config.features]
    task.not_carried, task.notes = config.not_carried, config.notes
    if not (answers.agent or answers.proposer):
        task.proposer = config.proposer
        task.notes += config.proposer_notes
    settings = openevolve_config.files(survey.folder)
    scored.try_out(task, survey, answers, dialogue, settings, config.timeout, config.cascade or [])
    return task
