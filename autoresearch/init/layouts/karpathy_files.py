"""What program.md, prepare.py and train.py say about their task. Nothing here runs them."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from autoresearch.util import units

_ABOUT_THE_LOOP = re.compile(r"(?i)\b(set ?up|output|logging|loop)\b")
_LOOP_STEP = re.compile(
    r"(?i)results\.tsv|run\.log|\bgit (add|commit|reset|checkout)\b|never stop|loop forever|\bfirst run\b"
    r"|\b(uv run|python3?) train\.py"
)
_TIME = r"(\d+(?:\.\d+)?)[ -]?(s|m|h)(?:ec|in|our)"


class Score(NamedTuple):
    """A line that train.py prints, whose value a function of prepare.py returned."""

    metric: str
    function: str
    item: str | None  # its index or key in what is returned


def scores(train: ast.Module, prepare: ast.Module) -> Iterator[Score]:
    defined = {node.name for node in prepare.body if isinstance(node, ast.FunctionDef)}
    spellings = {f"prepare.{name}": name for name in defined}
    returned: dict[str, tuple[str, str | None]] = {}
    for node in ast.walk(train):
        if isinstance(node, ast.ImportFrom) and node.module == "prepare":
            names = {each.asname or each.name: each.name for each in node.names if each.name in defined}
            spellings |= {name: name for name in defined} if node.names[0].name == "*" else names
    for node in ast.walk(train):
        match node:
            case ast.Assign([target], ast.Call(called)) if function := spellings.get(ast.unparse(called)):
                returned[ast.unparse(target)] = function, None
                for index, each in enumerate(target.elts if isinstance(target, ast.Tuple) else ()):
                    returned[ast.unparse(each)] = function, str(index)
    for metric, value in printed(train):
        match value:
            case ast.Name(name) if name in returned:
                yield Score(metric, *returned[name])
            case ast.Subscript(ast.Name(name), ast.Constant(key)) if name in returned:
                yield Score(metric, returned[name][0], str(key))


def printed(train: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """The lines of its summary, such as f"val_bpb: {value:.6f}"."""
    for node in ast.walk(train):
        match node:
            case ast.JoinedStr([ast.Constant(str(label)), ast.FormattedValue(value)]):
                if name := re.search(r"(?m)^([A-Za-z]\w*): +\Z", label):
                    yield name[1], value


def time_budget(prepare: str) -> tuple[str, float] | None:
    """The constant's name, and its seconds."""
    found = re.search(r"(?m)^(\w*TIME_BUDGET\w*) *(?::[^=\n]*)?= *([\d.]+)(?: *\* *(\d+))? *(#|$)", prepare)
    return (found[1], float(found[2]) * int(found[3] or 1)) if found else None


def time_limit(program: str) -> float | None:
    """The seconds after which a run is to be killed."""
    found = re.search(rf"(?i)(?:exceeds|longer than|more than)[ *~]+{_TIME}[^.\n]*\bkill", program)
    return units.seconds(found[1] + found[2].lower()) if found else None


def direction(program: str, metric: str) -> str | None:
    found = re.search(rf"(?i)\b(lowest|minimi[sz]e|highest|maximi[sz]e)[ `*]+{metric}\b", program)
    return ("minimize" if found[1][:2].lower() in ("lo", "mi") else "maximize") if found else None


def data_folder(prepare: str, program: str) -> str | None:
    """Where prepare.py puts the data, if that is a folder of its own under ~/.cache."""
    found = re.findall(r"""\.cache(?:["'] *[,/] *["']|/)([\w-][\w.-]*)(?<!\.)""", f"{prepare}\n{program}")
    return next((f"~/.cache/{name}" for name in found if name not in ("huggingface", "torch", "uv")), None)


def goal(program: str) -> tuple[str, list[str]]:
    """The text without what tells an agent to run, commit and log, and the headings of the sections left out."""
    kept, left_out, in_code, skipped_level = [], [], False, 0
    for line in program.splitlines():
        in_code ^= line.lstrip().startswith("```")
        if not in_code and (heading := re.fullmatch(r"(#+) +(.*\S)\s*", line)):
            level, title = len(heading[1]), heading[2]
            if not skipped_level or level <= skipped_level:
                skipped_level = level if level > 1 and _ABOUT_THE_LOOP.search(title) else 0
                left_out += [title] if skipped_level else []
            line = f"**{title}**" if level > 1 else ""  # the brief has headings of its own
        if not skipped_level:
            sentences = re.split(r"(?<=[^\d\s][.!?]) (?=[A-Z*])", line)
            if not _LOOP_STEP.search(sentences[0]):
                kept.append(" ".join(each for each in sentences if not _LOOP_STEP.search(each)))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), left_out
