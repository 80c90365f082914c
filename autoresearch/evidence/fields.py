"""What records and the logbook have in common: times, ids, and no room for an unknown key."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict

from autoresearch.util import files


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("should be a time that the calendar has in UTC too") from None


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def short_digest(value: object, digits: int = 16) -> str:
    return files.hexadecimal(files.digest(value))[:digits]
