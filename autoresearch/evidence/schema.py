"""The fields of a record: names, digests and numbers. None takes free text, so none can hold a transcript."""

import re
import unicodedata
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from autoresearch.util import files

NAME_LENGTH, RECEIPTS, DIGESTS = 128, 32, 16
NAME_LETTERS = r"\w.:/@+=#~\[\]-"
UNSTATED = "unstated"

Outcome = Literal["success", "correct_refusal", "task_failure", "side_effect_failure", "harness_failure"]
FAILURES = ("task_failure", "side_effect_failure", "harness_failure")


def short_digest(value: object, digits: int = 16) -> str:
    return files.hexadecimal(files.digest(value))[:digits]


def as_name(text: str) -> str:
    return re.sub(f"[^{NAME_LETTERS}]", "_", text)[-NAME_LENGTH:]


def _name(value: object) -> str:
    name = unicodedata.normalize("NFC", str(value)) if type(value) in (str, int) else ""
    if not re.fullmatch(f"[{NAME_LETTERS}]{{1,{NAME_LENGTH}}}", name):
        raise ValueError(
            f"should be a name in quotes, of up to {NAME_LENGTH} letters, digits and _.:/@+=#~[]- "
            "and without spaces"
        )
    return name


def _digest(value: object) -> str:
    pattern = r"(?:sha(?:1|256):)?([0-9a-f]{40}|[0-9a-f]{64})"
    if not (found := isinstance(value, str) and re.fullmatch(pattern, value.lower())):
        raise ValueError("should be a SHA-256 or a git id, whole and in hexadecimal")
    return f"sha{1 if len(found[1]) == 40 else 256}:{found[1]}"


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("should be a time that can be converted to UTC") from None


def _since_1970(time: datetime) -> datetime:
    if not 1970 <= time.year < 9999:
        raise ValueError("should be a time since 1970")
    return time


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Name = Annotated[str, BeforeValidator(_name)]
Digest = Annotated[str, BeforeValidator(_digest)]
Amount = Annotated[float, Field(strict=True, ge=0, lt=1e18, allow_inf_nan=False)]
Count = Annotated[int, Field(strict=True, ge=0, lt=10**18)]
Flag = Annotated[bool, Field(strict=True)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class _NullMeansDefault(Strict):
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            key: value for key, value in given.items() if value is not None or key not in cls.model_fields
        }


class Receipt(_NullMeansDefault):
    """Proof of a side effect, such as a push, and how to look it up."""

    kind: Name
    id: Name | None = None
    digest: Digest | None = None


class _Record(_NullMeansDefault):
    id: Name = ""  # filled in by `with_id`
    time: Annotated[Moment, AfterValidator(_since_1970)] | None = None
    failure_category: Name | None = None
    receipts: list[Receipt] = Field([], max_length=RECEIPTS)

    def stored(self) -> dict[str, Any]:
        """Leaves out defaults, so that adding a field in a later release changes no digest."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def with_id(self) -> Self:
        """The record itself, with the digest of its content as the id if it has none."""
        return self.model_copy(update={"id": self.id or short_digest(self.stored())})


class Work(_Record):
    """One piece of an agent's work."""

    kind: Literal["work"] = "work"
    task: Name | None = None
    task_class: Name
    task_set: Name = UNSTATED
    held_out: Flag = False  # if so, it stays out of every brief
    model: Name
    harness: Name
    generation: Name = ""  # defaults to the harness
    evaluator: Name
    evaluator_version: Name = UNSTATED
    context_policy: Name = UNSTATED
    runtime: Name = UNSTATED
    expected: Literal["success", "refusal"] = "success"
    observed: Outcome
    digests: dict[Name, Digest] = Field({}, max_length=DIGESTS)
    elapsed_seconds: Amount | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost: Amount | None = None

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        if self.observed == "correct_refusal" and self.expected != "refusal":
            raise ValueError("correct_refusal needs `expected` to be refusal. Any other is a task_failure")
        if self.observed == "success" and self.expected == "refusal":
            raise ValueError("a refusal was expected, so `observed` is correct_refusal or a failure")
        if self.observed == "side_effect_failure" and not self.receipts:
            raise ValueError("side_effect_failure needs `receipts`. Without a side effect it is task_failure")
        if self.receipts and self.observed not in ("success", "side_effect_failure"):
            raise ValueError("`receipts` show a side effect, so `observed` is success or side_effect_failure")
        if self.failure_category and self.observed not in FAILURES:
            raise ValueError("`failure_category` is only for a failure. Leave it out, or change `observed`")
        if not self.generation:
            object.__setattr__(self, "generation", self.harness)
        return self


class Feedback(_Record):
    """A later rating or correction of a piece of work, whose own record never changes."""

    kind: Literal["feedback"]
    about: Name
    source: Name = UNSTATED
    rating: Literal["good", "bad"] | None = None
    observed: Outcome | None = None
    expected: Literal["success", "refusal"] | None = None
    exclude: Flag | None = None  # from the success rates
    reason: Name | None = None

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if self.exclude and not self.reason:
            raise ValueError("`exclude` needs a `reason`, which the summary states")
        if not (self.rating or self.corrections() or self.exclude is not None):
            raise ValueError("feedback needs a `rating`, an `observed`, a `failure_category` or `exclude`")
        return self

    def corrections(self) -> dict[str, Any]:
        return self.model_dump(
            include={"observed", "expected", "failure_category", "receipts"}, exclude_defaults=True
        )

    def applied_to(self, work: Work) -> Work:
        """Raises ValidationError if the feedback contradicts the work. Receipts are only ever added."""
        fields = work.stored()
        if self.observed not in (None, work.observed):
            fields.pop("failure_category", None)
        receipts = list(dict.fromkeys([*work.receipts, *self.receipts]))
        return Work.model_validate(fields | self.corrections() | {"receipts": receipts})


def model_for(given: dict[str, Any]) -> type[Work | Feedback]:
    return Feedback if given.get("kind") == "feedback" else Work
