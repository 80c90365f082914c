"""The answers that options give to `init`, and how it asks for the rest."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from autoresearch.config.fields import split_command
from autoresearch.errors import InputError, Warn

T = TypeVar("T")
# The steps before the command, by the reason that their failure gives: the option for each, and its purpose.
STEPS = {"setup": ("--setup", "builds it"), "check": ("--check", "tests it")}


@dataclass(frozen=True)
class Answers:
    """The options of `init`. An empty one is guessed or asked. A list with one empty string means none."""

    command: Sequence[str] = ()
    metric: str | None = None
    direction: str | None = None
    goal: str | None = None
    mutable: Sequence[str] = ()
    agent: str | None = None
    model: str | None = None
    proposer: str | None = None
    attempts: int | None = None
    name: str | None = None
    setup: Sequence[str] = ()
    checks: Sequence[str] = ()
    same_output: Sequence[str] = ()
    frozen: Sequence[str] = ()
    link: Sequence[str] = ()
    cache: Sequence[str] = ()
    pass_env: Sequence[str] = ()
    timeout: str | None = None
    network: bool = False
    exact: bool | None = None
    holdout: str | None = None
    skill: bool | None = None
    config: str | None = None


@dataclass(frozen=True)
class Question:
    text: str
    option: str  # that answers it
    default: str | None = None
    choices: Mapping[str, str] = field(default_factory=dict)  # each with a remark
    needs_agreement: bool = False  # the default is taken only at a prompt, or with --yes

    def unanswered(self) -> str:
        guess = f", or take the guess ({self.default}) with --yes" if self.default else ""
        return f"{self.text} Answer with {self.option}{guess}."


@dataclass(frozen=True)
class Dialogue:
    """`prompt` is None if there is nobody to ask. `agreed` is --yes."""

    prompt: Callable[[Question], str] | None
    tell: Warn
    warn: Warn
    agreed: bool = False

    def can_answer(self, question: Question) -> bool:
        has_default = question.default is not None and (self.agreed or not question.needs_agreement)
        return has_default or self.prompt is not None

    def ask(self, question: Question, read: Callable[[str], T], given: str | None = None) -> T:
        """`read` raises InputError for an answer that is not valid, and a person is then asked again."""
        if given is not None:
            return read(given)
        if self.prompt is None:
            if question.default is None or not self.can_answer(question):
                raise InputError(f"{question.unanswered()} Nothing was written.{menu(question.choices)}")
            return read(question.default)
        while True:
            try:
                return read(self.prompt(question))
            except InputError as error:
                self.tell(str(error))


def yes_or_no(word: str) -> bool:
    if word.lower() not in ("yes", "y", "no", "n"):
        raise InputError("Answer yes or no.")
    return word[0] in "yY"


def menu(choices: Mapping[str, str]) -> str:
    width = max(map(len, choices), default=0)
    return "".join(f"\n  {name:<{width}}  {remark}".rstrip() for name, remark in choices.items())


def words(line: str) -> list[str]:
    """Split a typed command. A line that needs a shell gets one."""
    if not line.strip():
        raise InputError("Give a command, as in `python bench.py`.")
    try:
        shlex.split(line)
    except ValueError:
        raise InputError(f"{line!r} has a quote that is not closed.") from None
    try:
        return split_command(line)
    except ValueError:
        return ["sh", "-c", line]
