"""What `init` may be told beforehand, and how it asks for the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from autoresearch.errors import InputError, Warn

T = TypeVar("T")


@dataclass(frozen=True)
class Answers:
    """What is left empty is guessed or asked. In place of a guessed list, one empty text means none."""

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
    frozen: Sequence[str] = ()
    link: Sequence[str] = ()
    cache: Sequence[str] = ()
    pass_env: Sequence[str] = ()
    timeout: str | None = None
    network: bool = False
    exact: bool | None = None
    holdout: str | None = None
    skill: bool | None = None


@dataclass(frozen=True)
class Question:
    text: str
    flag: str  # that answers it
    default: str | None = None
    choices: Mapping[str, str] = field(default_factory=dict)  # each with a remark
    weighty: bool = False  # its default is not taken unless someone agrees to it


@dataclass(frozen=True)
class Dialogue:
    """Without `prompt` nobody is there to ask. `agreed` takes every default."""

    prompt: Callable[[Question], str] | None
    tell: Warn
    warn: Warn
    agreed: bool = False

    def ask(self, question: Question, read: Callable[[str], T], given: str | None = None) -> T:
        """`read` raises InputError for an answer that will not do, and a person is then asked again."""
        if given is not None:
            return read(given)
        if self.prompt is None:
            if question.default is None or (question.weighty and not self.agreed):
                raise InputError(_unanswered(question))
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


def _unanswered(question: Question) -> str:
    guess = f", or take the guess ({question.default}) with --yes" if question.default else ""
    return f"{question.text} Answer with {question.flag}{guess}. Nothing was written.{menu(question.choices)}"
