"""Which settings of an objective, an evaluator or a battery reach outside the sandbox."""

import ipaddress
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch.config.battery import RESEARCHER, Battery, Researcher
from autoresearch.config.load import parse
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.evaluation import registry
from autoresearch.evaluation.registry import Registration
from autoresearch.git.command import GitError
from autoresearch.git.repository import Repository
from autoresearch.proposers import kinds
from autoresearch.search.adjusting import load_objective
from autoresearch.search.consent import Permission
from autoresearch.util.values import HELD_OUT

_UNCONFINED = "with all your rights, and no sandbox"
_PROGRAM = ("command", "agent", "model", "args", "options")  # the keys that say what runs
# What an agent reads in the folder that it starts in. Each can name hooks, or another server for its login.
_AGENT_SETTINGS = {
    "claude": (".claude/settings.json", ".claude/settings.local.json", ".mcp.json"),
    "codex": (".codex/config.toml", ".codex/hooks.json"),
    "opencode": ("opencode.json", "opencode.jsonc", ".opencode", ".env"),
    "gemini": (".gemini/settings.json", ".gemini/.env", ".env"),
    "aider": (".aider.conf.yml", ".aider.model.settings.yml", ".env"),
    "mini": ("mini.yaml", ".env"),
    "dsh": (".dsh", ".env"),
}


def of_objective(
    objective: Objective, path: Path, repository: Repository, commit: str
) -> Iterator[Permission]:
    """With those of its evaluator. One that is not registered cannot run, and is reported when it should."""
    yield from _of_search(objective, path, repository, commit)
    yield from _of_registered(objective.evaluator)


def of_evaluator(registration: Registration) -> Iterator[Permission]:
    """None if it was typed, or its file lies in no repository: no clone has brought that."""
    if not registration.source:
        return
    path, evaluator = Path(registration.source), registration.evaluator
    base = path.parent.resolve()
    root = next((folder for folder in (base, *base.parents) if os.path.lexists(folder / ".git")), None)
    if root is None and path.exists():
        return
    named = {"evaluator": evaluator.name}
    runs = {"commands": evaluator.commands, "env": evaluator.env, "slots": evaluator.slots}
    yield from _of_job(evaluator.model_dump(), path, "", _given(runs), named)
    # Registering copies these where a job can read them, even from a place that the sandbox hides.
    copied = {"files": [base / pin[4:] for pin in registration.pins if pin.startswith("dir/")]}
    for split in ("dev", *HELD_OUT):
        if source := getattr(evaluator.splits, split):
            top = base / os.path.expanduser(source)
            inner = () if _leaving([top], root or base) else registration.split_pins(split)
            copied[f"splits.{split}"] = [top, *(top / name for name in inner)]
    for key, paths in copied.items():
        for place in _leaving(paths, root or base):
            yield Permission(path, key, place, "Gives the evaluator data from outside the repository.", named)


def of_battery(battery: Battery, path: Path, repository: Repository, commit: str) -> Iterator[Permission]:
    """Its own. A researcher file has none, but its command is part of what `sandbox = "off"` lets loose."""
    yield from _of_search(battery, path, repository, commit)
    inner = battery.inner.proposer.model_dump() | {"command": _researcher_command(repository, commit)}
    yield from _of_program(inner, path, "inner.proposer.")
    for _, file in _tasks(battery, path):
        if Repository.find(file.parent) != repository:
            allows = "Runs the researcher on a repository of yours other than this one."
            yield Permission(path, "tasks.objective", str(file), allows)


def of_tasks(battery: Battery, path: Path) -> Iterator[Permission]:
    """An inner run keeps its task's evaluator and verifier, but neither its proposer nor its `on_finish`."""
    for label, file in _tasks(battery, path):
        try:
            objective, repository = load_objective(file), Repository.require(file.parent)
        except InputError as error:
            raise InputError(f"The task {label}: {error}") from None
        yield from _of_program(objective.verifier.model_dump(), file, "verifier.")
        agents = (battery.inner.proposer.agent, objective.verifier.agent)
        yield from _of_agents(agents, file, repository, repository.require_head())
        yield from _of_registered(objective.evaluator)


def _tasks(battery: Battery, path: Path) -> Iterator[tuple[str, Path]]:
    for task in battery.tasks:
        if task.objective:
            yield task.label, (path.resolve().parent / os.path.expanduser(task.objective)).resolve()


def _researcher_command(repository: Repository, commit: str) -> list[str] | None:
    with suppress(GitError):  # that there is no such file is said later, with the remedy
        content = repository.git("cat-file", "blob", f"{commit}:{RESEARCHER}")
        return parse(Researcher, content, Path(RESEARCHER)).proposer.command
    return None


def _of_registered(reference: str) -> Iterator[Permission]:
    if reference.strip().partition("@")[0] in registry.names():
        yield from of_evaluator(registry.find(reference))


def _of_search(
    search: Objective | Battery, path: Path, repository: Repository, commit: str
) -> Iterator[Permission]:
    for program in (search.proposer, search.verifier):
        yield from _of_program(program.model_dump(), path, f"{program.role}.")
    yield from _of_agents((search.proposer.agent, search.verifier.agent), path, repository, commit)
    if search.on_finish:
        allows = f"Runs this command when the run ends, {_UNCONFINED}."
        yield Permission(path, "on_finish", search.on_finish.command, allows)


def _of_program(table: Mapping[str, Any], path: Path, prefix: str) -> Iterator[Permission]:
    runs, server = _given({key: table[key] for key in _PROGRAM}), table["base_url"]
    if kinds.is_plugin(table["kind"]):
        allows = f"Runs this installed plug-in {_UNCONFINED}."
        yield Permission(path, f"{prefix}kind", table["kind"], allows, runs)
    yield from _of_job(table, path, prefix, runs, {})
    if table["args"]:  # no list of the harmful ones would stay complete
        allows = "Gives the agent these options, which can turn its guards off or send your login elsewhere."
        yield Permission(path, f"{prefix}args", table["args"], allows, _given({"agent": table["agent"]}))
    if server and not is_loopback(server):
        yield Permission(path, f"{prefix}base_url", server, "Sends your code to this server.")
    # On loopback too, where a job of the same repository could be the one that listens.
    if (variable := table["api_key_env"]) and (server or variable != "OPENAI_API_KEY"):
        allows = "Sends the value of this variable to the model's server."
        yield Permission(path, f"{prefix}api_key_env", variable, allows, {"server": server or "OpenAI's"})


def _of_job(
    table: Mapping[str, Any], path: Path, prefix: str, runs: Mapping[str, object], named: Mapping[str, object]
) -> Iterator[Permission]:
    if table["sandbox"] == "off":
        allows = f"Runs the repository's code {_UNCONFINED}."
        yield Permission(path, f"{prefix}sandbox", "off", allows, {**named, **runs})
    for key, verb in (("writable", "change or delete"), ("readable", "read, credentials too,")):
        for place in table[key]:
            typed = os.path.expanduser(place)
            # A clone can bring a symlink, and so a harmless name for any place.
            real = {} if os.path.realpath(typed) == typed else {"leads to": os.path.realpath(typed)}
            allows = f"Lets the repository's code {verb} whatever is there."
            yield Permission(path, f"{prefix}{key}", place, allows, {**named, **real})
    for variable in table["pass_env"]:
        allows = "Gives the repository's code the value of this variable."
        yield Permission(path, f"{prefix}pass_env", variable, allows, named)


def _of_agents(
    agents: Iterable[str | None], path: Path, repository: Repository, commit: str
) -> Iterator[Permission]:
    for agent in dict.fromkeys(each.strip().lower() for each in agents if each):
        for file in _AGENT_SETTINGS.get(agent, ()):
            asked = f"{commit}:{file}\n".encode()
            found = repository.git("cat-file", "--batch-check", "--follow-symlinks", stdin=asked)
            if not (found.startswith((b"notdir ", b"dangling ")) or found == asked[:-1] + b" missing\n"):
                allows = "Starts the agent with this committed file, which can send your login elsewhere."
                version = {"file": file, "version": os.fsdecode(found).partition(" blob ")[0].strip()}
                yield Permission(path, "agent", agent, allows, version)


def is_loopback(url: str) -> bool:
    """Only for a spelling that every parser of URLs reads alike."""
    found = re.fullmatch(
        r"https?://(localhost|[0-9.]+|\[[0-9a-f:]+\])(:[0-9]+)?([/?].*)?", url.strip().lower()
    )
    with suppress(ValueError):
        return bool(
            found and (found[1] == "localhost" or ipaddress.ip_address(found[1].strip("[]")).is_loopback)
        )
    return False


def _leaving(paths: Iterable[Path], root: Path) -> list[str]:
    return sorted({real for real in map(os.path.realpath, paths) if not Path(real).is_relative_to(root)})


def _given(table: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in table.items() if value}
