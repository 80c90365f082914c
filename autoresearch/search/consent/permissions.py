"""Which settings of an objective or an evaluator reach outside the sandbox."""

import ipaddress
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch.config.objective import Objective, OnFinish, Proposer, Verifier
from autoresearch.evaluation import registry
from autoresearch.evaluation.registry import Registration
from autoresearch.git.repository import Repository
from autoresearch.proposers import kinds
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
    yield from of_search(
        objective.all_proposers, objective.verifier, objective.on_finish, path, repository, commit
    )
    yield from of_registered(objective.evaluator)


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
    runs = {
        "commands": evaluator.commands,
        "env": evaluator.env,
        "slots": evaluator.slots,
        "profile": evaluator.profile,
    }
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


def of_registered(reference: str) -> Iterator[Permission]:
    if reference.strip().partition("@")[0] in registry.names():
        yield from of_evaluator(registry.find(reference))


def of_search(
    proposers: Iterable[Proposer],
    verifier: Verifier,
    on_finish: OnFinish | None,
    path: Path,
    repository: Repository,
    commit: str,
) -> Iterator[Permission]:
    programs = [*proposers, verifier]
    for program in programs:
        yield from of_program(program.model_dump(), path, f"{program.key.replace(' ', 's.')}.")
    yield from of_agents((each.agent for each in programs), path, repository, commit)
    if on_finish:
        allows = f"Runs this command when the run ends, {_UNCONFINED}."
        yield Permission(path, "on_finish", on_finish.command, allows)


def of_program(table: Mapping[str, Any], path: Path, prefix: str) -> Iterator[Permission]:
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


def of_agents(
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
