"""Setting a repository up."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoresearch.api.common import Warn, ignore, log
from autoresearch.api.running import check
from autoresearch.errors import InputError
from autoresearch.search import runs as finder
from autoresearch.search.consent import Trust
from autoresearch.views.documents import Document

if TYPE_CHECKING:
    from autoresearch.init.dialogue import Question

_CHECK_SECONDS = 20  # for repeats; `check` by itself takes longer


def init(
    *,
    draft: bool = False,
    only_skill: bool = False,
    yes: bool = False,
    trust: Trust = False,
    prompt: "Callable[[Question], str] | None" = None,
    tell: Warn = ignore,
    warn: Warn = log,
    on_written: Callable[[Document], None] = ignore,
    on_finding: Callable[[Document], None] = ignore,
    **answers: Any,
) -> Document:
    """Set the current folder up. `answers` are the command's options; `prompt` asks a person for the rest.

    A `draft` is written, but neither registered nor checked. In a folder that is set up, `skill` is `only_skill`.
    """
    from autoresearch import init as starter
    from autoresearch.init import drafts
    from autoresearch.init.dialogue import Answers, Dialogue
    from autoresearch.init.searching import installed_agents
    from autoresearch.search.person import person

    person("set a repository up")
    folder = finder.current_folder().resolve()
    if only_skill or (answers.get("skill") and starter.is_set_up(folder) and not answers.get("command")):
        with starter.writing(contents := starter.skill_alone(folder, warn)):
            return {"written": [os.path.relpath(path, folder) for path in contents]}
    made = starter.draft(folder, Answers(**answers), Dialogue(None if yes else prompt, tell, warn, yes))
    with starter.writing(made.contents):
        registration = None if draft else starter.register(made.evaluator, folder)
        starter.trust(made.evaluator, folder)
    document = {
        "written": [os.path.relpath(path, folder) for path in made.contents],
        "objective": made.objective.model_dump(exclude_unset=True),
        "evaluator": made.evaluator.model_dump(exclude_unset=True),
        "registered": registration and registration.digest,
        "metrics": [
            {"name": each.name, "value": each.value, "source": each.source, "direction": each.direction}
            for each in made.offers
        ],
        "agents": installed_agents(),
        "check": None,
    }
    on_written(document)
    for finding in made.seeding.findings(made.evaluator) if draft else ():  # or `check` shows them
        warn(finding.message)
    if registration:
        document["check"] = _check(folder / drafts.OBJECTIVE, trust is True if yes else trust, on_finding)
    return document


def _check(objective: Path, trust: Trust, on_finding: Callable[[Document], None]) -> Document:
    """The files stand by now, so what keeps a run from starting is one more thing to mend in them."""
    try:
        return check(objective, time=_CHECK_SECONDS, trust=trust, on_finding=on_finding)
    except InputError as error:
        on_finding(problem := {"topic": "objective", "level": "problem", "message": str(error)})
        return {"ok": False, "scope": None, "smallest_gain": None, "findings": [problem]}


def schema(kind: str) -> Document:
    """The JSON Schema of the "objective" or the "evaluator" file."""
    from autoresearch.config.schema import schema

    return schema(kind)
