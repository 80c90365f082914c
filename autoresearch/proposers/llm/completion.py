"""Read a chat completion, in any of the shapes that servers give it."""

import json
import re
from dataclasses import dataclass
from typing import Any

from autoresearch.proposers.llm import parser

_TAGS = "think|thinking|thought|reasoning|seed:think"
_OPENING = re.compile(rf"\s*(?:<({_TAGS})>|\[(THINK)\])", re.I)
_CLOSING = re.compile(rf"(?<![`'\"])(?:</(?:{_TAGS})>|\[/THINK\]|<\|channel\|>final<\|message\|>)", re.I)
_BROKE_OFF = {"message": "The reply broke off.", "code": 502}


@dataclass(frozen=True)
class Answer:
    raw: str
    text: str  # without the reasoning
    reasoned: bool
    finish: str

    @property
    def cut_off(self) -> bool:
        return self.finish in ("length", "max_tokens", "model_length", "content_filter")


def document(body: str) -> Any:
    """The parsed body, or None if it is not JSON. A stream of events is joined into one completion."""
    if re.match(r"\s*(data:|event:|:)", body):
        return _join_stream(body)
    found = _json(body)
    return found[0] if isinstance(found, list) and found else found


def error_in(completion: dict[str, Any]) -> Any:
    choice = _choice(completion)
    failed = _BROKE_OFF if choice.get("finish_reason") == "error" else None
    return completion.get("error") or choice.get("error") or failed


def answer(completion: dict[str, Any]) -> Answer | None:
    if not (choice := _choice(completion)):
        return None
    message = _table(choice.get("message"))
    raw = _text(message.get("content")) or _text(choice.get("text")) or _text(message.get("refusal"))
    raw = raw.replace("\r\n", "\n").encode(errors="replace").decode()
    text = without_reasoning(raw)
    reasoned = bool(message.get("reasoning_content") or message.get("reasoning")) or text != raw
    return Answer(raw, text, reasoned, str(choice.get("finish_reason") or "").lower())


def usage(completion: dict[str, Any]) -> dict[str, float]:
    given = _table(completion.get("usage"))
    known = {name: n for name, n in given.items() if type(n) in (int, float) and 0 <= n < 1e15}
    found = {
        "input_tokens": known.get("prompt_tokens", known.get("input_tokens")),
        "output_tokens": known.get("completion_tokens", known.get("output_tokens")),
        "cost": known.get("cost"),
    }
    # Some servers count reasoning in the total alone.
    if (rest := known.get("total_tokens", 0) - (found["input_tokens"] or 0)) > (found["output_tokens"] or 0):
        found["output_tokens"] = rest
    return {name: amount for name, amount in found.items() if amount is not None}


def without_reasoning(reply: str) -> str:
    """Remove <think> blocks and the like. A tag inside code stays, since a file may itself contain one."""
    lines = reply.split("\n")
    kept: list[str] = []
    fence, in_block, thinking = "", False, False
    for at, line in enumerate(lines):
        in_code = bool(fence or in_block)
        if in_code and _CLOSING.fullmatch(line) and _abandoned(lines[at:], fence, in_block):
            fence, in_block, in_code = "", False, False
        thinking = thinking or bool(not in_code and _OPENING.match(line))
        if not in_code and (closing := _CLOSING.search(line)):
            kept = kept if thinking else []  # a chat template may have opened the block
            line, thinking = line[closing.end() :].lstrip(), False
        if thinking:
            continue
        if parser.SEARCH.match(line) or parser.REPLACE.match(line):
            in_block = bool(parser.SEARCH.match(line))
        elif not in_block and (found := parser.FENCE.match(line)):
            fence = ("" if parser.closes(line, fence) else fence) if fence else found["fence"]
        kept.append(line)
    return "\n".join(kept)


def _abandoned(rest: list[str], fence: str, in_block: bool) -> bool:
    """Whether the open block or fence is never closed, as happens in reasoning."""
    if in_block:
        marks = (line for line in rest if parser.SEARCH.match(line) or parser.REPLACE.match(line))
        return not parser.REPLACE.match(next(marks, ""))
    return sum(line.lstrip().startswith(fence) for line in rest) % 2 == 0


def _join_stream(stream: str) -> dict[str, Any]:
    events = [line[5:].strip() for line in stream.split("\n") if line.startswith("data:")]
    chunks = [_table(_json(event)) for event in events]
    deltas = [_table(_choice(chunk).get("delta")) for chunk in chunks]
    finish = next(filter(None, (_choice(chunk).get("finish_reason") for chunk in chunks)), None)
    message = {
        "content": "".join(_text(delta.get("content")) for delta in deltas),
        "reasoning": any(delta.get("reasoning_content") or delta.get("reasoning") for delta in deltas),
    }
    return {
        "choices": [
            {"message": message, "finish_reason": finish or ("stop" if "[DONE]" in events else "error")}
        ],
        "usage": next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None),
        "error": next(filter(None, map(error_in, chunks)), None),
    }


def _choice(completion: dict[str, Any]) -> dict[str, Any]:
    choices = completion.get("choices")
    return _table(choices[0]) if isinstance(choices, list) and choices else {}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part) for part in content if not isinstance(part, list))
    if isinstance(content, dict) and content.get("type", "text") in ("text", "output_text"):
        content = content.get("text")
    return content if isinstance(content, str) else ""


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _json(source: str) -> Any:
    try:
        return json.loads(source.removeprefix("\ufeff"), strict=False)
    except (ValueError, RecursionError):
        return None
