"""The form of presets.toml."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from autoresearch.errors import InputError
from autoresearch.spec.fields import nearest

When = Literal[
    "always", "model", "confined", "unconfined", "trying", "trying_unconfined", "proposing", "reviewing"
]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Part(_Table):
    """A share of the call. launch.py lists the {names} that it may use."""

    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    defaults: dict[str, str] = Field(default_factory=dict)  # variables for which the user's value wins
    files: dict[str, str] = Field(default_factory=dict)  # made in the scratch folder
    note: str = ""  # added to the brief


class Home(_Table):
    """Where an agent keeps its state. Under the sandbox it gets a stand-in: see homes.py."""

    variable: str  # that moves it
    default: str
    inner: str = ""  # its own folder, if the variable names the one above
    login: list[str] = Field(default_factory=list)
    settings: list[str] = Field(default_factory=list)  # globs
    beside: list[str] = Field(default_factory=list)  # settings that lie elsewhere unless the variable is set
    transcripts: list[str] = Field(default_factory=list)  # globs


class Output(_Table):
    """JMESPath, over what reading.py gathers."""

    files: dict[str, str] = Field(default_factory=dict)  # globs in the scratch folder
    answered: str  # whether a model has
    reply: str
    error: str  # the one that it ended on, from a place where a model's words cannot stand
    resets_at: str = "`null`"
    input_tokens: str
    output_tokens: str
    cost: str = "`null`"


class Preset(_Table):
    tried: str
    install: str
    login: str
    meters: list[Literal["tokens", "cost"]]
    stdin: bool = True  # takes the brief
    runs_commands: bool = True
    needs_one_of: list[str] = Field(default_factory=list)  # $VARIABLES and files, if no model is named
    session: list[str] = Field(default_factory=list)  # variables that tie it to a session around us
    litter: list[str] = Field(default_factory=list)  # globs in the worktree
    last_args: list[str] = Field(default_factory=list)  # after the user's
    when: dict[When, Part]
    home: list[Home] = Field(default_factory=list)
    output: Output


@cache
def every() -> dict[str, Preset]:
    tables = tomllib.loads(files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))
    return {name: Preset.model_validate(table) for name, table in tables.items()}


def named(name: str, role: str) -> Preset:
    if name not in every():
        match = nearest(name, list(every()))
        raise InputError(
            f"There is no preset for the agent {name!r} under [{role}]. "
            + (f"Did you mean {match!r}? " if match else "")
            + f"Use one of {', '.join(every())}, or start any other program with `command`."
        )
    return every()[name]
