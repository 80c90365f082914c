"""A Claude Code transcript, or its `--output-format stream-json`. Each tool call and API error is a result."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from autoresearch.logbook.formats import discreet
from autoresearch.logbook.results import CaseResult, Outcome, parse_time
from autoresearch.util import files

NAME = "claude-code"
# Their errors are in Claude Code's own words. Those of other tools may be any output.
_FILE_TOOLS = ("Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "Glob", "Grep")
_OWN_ERROR = "<tool_use_error>"


class _Block(BaseModel):
    type: str
    id: str = ""
    name: str = ""
    text: str = ""
    tool_use_id: str = ""
    is_error: bool | None = None
    content: "str | list[_Block] | dict[str, Any] | None" = None

    def words(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(each.text for each in self.content)
        return self.content if isinstance(self.content, str) else ""


class _Turn(BaseModel):
    uuid: str | None = None
    timestamp: str | None = None
    message: _Block
    error: Any = None  # one of a few fixed names
    is_api_error: bool = Field(
        False, validation_alias=AliasChoices("isApiErrorMessage", "is_api_error_message")
    )


def is_transcript(lines: list[Any]) -> bool:
    """Every release adds kinds of lines, so only some need be known."""
    return all(isinstance(each, dict) and "type" in each for each in lines) and any(
        each["type"] in ("user", "assistant") and each.keys() & {"sessionId", "session_id"} for each in lines
    )


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    tools: dict[str, str] = {}
    for line in (each for each in documents if each["type"] in ("user", "assistant")):
        message = line.get("message")
        turn = _Turn.model_validate(line | {"message": isinstance(message, dict) and {"type": "", **message}})
        key, time = turn.uuid or files.digest(line), parse_time(turn.timestamp)
        if turn.is_api_error or (line["type"] == "assistant" and turn.error):
            name = turn.error if re.fullmatch("[a-z_]{1,40}", str(turn.error)) else ""
            status = re.match(r"API Error: \d{3}\b", turn.message.words())
            why = " ".join(filter(None, (status and status[0], name))) or discreet.opening(
                turn.message.words()
            )
            yield CaseResult(key, "API", "failed", "api", why, time)
        for block in turn.message.content if isinstance(turn.message.content, list) else ():
            if block.type == "tool_use" and re.fullmatch(r"[\w-]{1,64}", block.name):  # a model wrote it
                tools[block.id] = block.name
            elif block.type == "tool_result":
                tool = tools.get(block.tool_use_id, "tool")
                why = _why(tool, block.words()) if block.is_error else ""
                outcome: Outcome = "failed" if block.is_error else "passed"
                yield CaseResult([key, block.tool_use_id], tool, outcome, tool, why, time)


def _why(tool: str, output: str) -> str:
    if output.startswith(_OWN_ERROR) or tool in _FILE_TOOLS:
        return discreet.opening(re.sub("</?tool_use_error>", "", output))
    status = re.match(r"Exit code \d+", output)
    return discreet.kind(output) or (status[0] if status else "it failed")
