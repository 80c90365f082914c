"""The form of presets.toml."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from autoresearch.config.fields import nearest
from autoresearch.errors import InputError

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
    login: list[str] = Field(default_factory=list)  # files; the accounts are in the first
    login_variable: str = ""  # that moves those alone
    reusable: list[str] = Field(default_factory=list)  # patterns for file/key, whose token works many times
    lock: str = ""  # the folder that it makes beside its login while it renews
    secrets: list[str] = Field(default_factory=list)  # globs: other files that can hold keys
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


class Source(_Table):
    """One way in which an agent can be paid for."""

    when: str  # a query: whether it is there
    pays: str  # may use {provider}, and {variable} with the place where it is set
    variable: str = ""  # that chooses it
    chosen: bool = False  # by the user's settings, so it is no surprise that it wins
    login: bool = False  # one which the user would not expect a variable to override
    entry: str = ""  # its key in the login file
    cloud: str = ""  # a provider, whose variables and folders are needed if this one wins
    credentials: list[str] = Field(default_factory=list)  # likewise
    readable: list[str] = Field(default_factory=list)  # likewise


class Billing(_Table):
    """accounts.py says what a query sees."""

    files: dict[str, str] = Field(default_factory=dict)  # from ~/, or from a home's $VARIABLE/
    variables: list[str] = ["env"]  # queries for where it takes them from; the later wins
    credentials: list[str] = Field(default_factory=list)  # patterns for its own variables
    named: str = "`null`"  # a query for the variables that the user's settings name
    readable: list[str] = Field(default_factory=list)  # its own files, if it has no stand-in for them
    many: bool = False  # providers, of which the model picks one
    model: str = "`null`"  # a query for the one that it takes if none is given
    sources: list[Source]  # the first that is there wins


class Provider(_Table):
    aliases: list[str] = Field(default_factory=list)  # other names before the slash
    models: str = ""  # a regular expression for those that need none
    keys: list[str] = Field(default_factory=list)  # variables
    pays: str = ""  # of a cloud, which needs no key
    credentials: list[str] = Field(default_factory=list)  # patterns for its other variables
    readable: list[str] = Field(default_factory=list)  # paths, or $VARIABLES that name them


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
    billing: Billing
    output: Output


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))


@cache
def every() -> dict[str, Preset]:
    return {name: Preset.model_validate(table) for name, table in _tables().items() if name != "providers"}


@cache
def providers() -> dict[str, Provider]:
    return {name: Provider.model_validate(table) for name, table in _tables()["providers"].items()}


def named(name: str, role: str) -> Preset:
    if name not in every():
        match = nearest(name, list(every()))
        raise InputError(
            f"There is no preset for the agent {name!r} under [{role}]. "
            + (f"Did you mean {match!r}? " if match else "")
            + f"Use one of {', '.join(every())}, or start any other program with `command`."
        )
    return every()[name]
