"""A ShinkaEvolve task: `initial.*`, `evaluate.py`, and settings in `run_evo.py` or a YAML file."""

from pathlib import Path

from autoresearch.init.dialogue import Answers, Dialogue
from autoresearch.init.layouts import scored, shinka_config
from autoresearch.init.layouts.task import Task
from autoresearch.init.survey import Survey

_EVALUATOR, _ADAPTER = "evaluate.py", "{dir}/autoresearch_eval_shinka.py"
_SECONDS = 900  # where the task sets no limit


def matches(folder: Path) -> list[str]:
    script, programs = folder / _EVALUATOR, _programs(folder)
    is_task = script.is_file() and (programs or (folder / shinka_config.SCRIPT).is_file())
    return [_EVALUATOR, *programs[:1]] if is_task and b"program_path" in script.read_bytes() else []


def _programs(folder: Path) -> list[str]:
    found = [path.name for path in folder.glob("initial.*") if path.is_file()]
    return sorted(found, key=lambda name: (not name.endswith(".py"), len(name), name))


def read(survey: Survey, name: str, answers: Answers, dialogue: Dialogue) -> Task:
    config = shinka_config.read(survey.folder, answers.config)
    given = config.settings

    def own(key: str, path: str | None) -> list[str]:
        """Such a path may start above the task's folder."""
        parts = Path(path or "").parts
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        found = [each for each in endings if each in survey.paths][:1]
        config.not_carried += [key] if path and not found else []
        return found

    script = [*own("job.eval_program_path", given.evaluator), _EVALUATOR][0]
    programs = own("evo.init_program_path", given.program) or _programs(survey.folder)
    words = [_ADAPTER, script, scored.choose(survey, answers, script, programs)]
    task = scored.task("a ShinkaEvolve task", survey, name, words, answers, dialogue)
    task.goal, task.not_carried, task.notes = given.message.strip() or None, config.not_carried, config.notes
    task.budget = {"attempts": given.generations or 20} | ({"cost": given.cost} if given.cost else {})
    command = task.evaluator.command
    command += [f"--pass={word}" for key, value in given.arguments.items() for word in (f"--{key}", value)]
    command += [] if given.text_feedback else ["--no-text-feedback"]
    found = scored.try_out(task, survey, answers, dialogue, config.files, given.seconds or _SECONDS)
    if found["isolated"] and found["if_broken"] is None and "--allow=zero" not in command:
        command.append("--allow=zero")  # this evaluator says when a program fails, so its 0 is a score
    return task
