"""Make a researcher's repository, with a battery file."""

import json
import os
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import jinja2

from autoresearch import demo, shipped
from autoresearch.config.load import parse
from autoresearch.errors import InputError
from autoresearch.meta import permissions
from autoresearch.meta.settings import RESEARCHER, Battery
from autoresearch.proposers.agent import presets
from autoresearch.search import consent, objective_file, runs

BATTERY = "battery.toml"
_SLOWEST_DEMO = "tabular-classification"  # it is left out by default, so that it runs least often


def init(
    folder: Path, tasks: Sequence[str], left_out: Sequence[str], agent: str | None, model: str | None
) -> Battery:
    """A task is the name of a demo, or the path of an objective."""
    demo.require_empty(folder, "Name a new one.")
    if agent:
        presets.named(agent.strip().lower(), "proposer")
    if not tasks and not left_out:
        left_out = [_SLOWEST_DEMO]
    names = [name for name in tasks or shipped.tasks() if name not in left_out]
    program = {key: value for key, value in (("agent", agent), ("model", model)) if value}
    values = {
        "tasks": [_task(name, folder) | {"left_out": name in left_out} for name in (*names, *left_out)],
        "program": program,
    }
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["toml"] = lambda text: json.dumps(text, ensure_ascii=False)
    sources = resources.files(__package__)
    contents = {
        name: environment.from_string((sources / f"{name}.jinja").read_text()).render(values).encode()
        for name in (BATTERY, RESEARCHER)
    }
    if program:
        contents["brief.md.jinja"] = (sources / "brief.md.jinja").read_bytes()
    battery = parse(Battery, contents[BATTERY], Path(BATTERY))
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    demo.commit_all(folder)
    # Only the battery that was just written is trusted. Consent for its tasks is asked when they are to run.
    repository, commit = runs.start_for(folder / BATTERY)
    consent.grant(repository, permissions.of_battery(battery, folder / BATTERY, repository, commit))
    return battery


def _task(name: str, folder: Path) -> dict[str, object]:
    if name in shipped.tasks():
        return {"key": "demo", "value": name}
    path = Path(name).expanduser()
    path = path / "autoresearch.toml" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{name!r} is neither an objective file nor one of {', '.join(shipped.tasks())}.")
    objective_file.load_objective(path)
    path = path.resolve()
    label = re.sub(r"[^\w.-]+", "-", path.parent.name if path.name == "autoresearch.toml" else path.stem)
    return {
        "key": "objective",
        "value": os.path.relpath(path, folder.resolve()),
        "name": label.strip(".-")[:60],
    }
