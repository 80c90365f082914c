"""The settings of a ShinkaEvolve task, from run_evo.py and its YAML file. The script is parsed, and never run."""

import ast
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, RootModel, ValidationError

from autoresearch.errors import InputError
from autoresearch.init.layouts.openevolve_config import parse
from autoresearch.util.text import decode, listing

SCRIPT = "run_evo.py"
_OWN_KEYS = re.compile(r"(?m)^\W?(evo|db|job)(_config)?\W? *:")
_SECTIONS = {"EvolutionConfig": "evo", "DatabaseConfig": "db", "JobConfig": "job", "Runner": ""}
_TEXT: dict[str, Callable[[str], str]] = {"str": str, "Path": str, "dedent": textwrap.dedent}


class Settings(BaseModel):
    """Those that are carried over."""

    message: str = Field("", alias="evo.task_sys_msg")
    generations: int | None = Field(None, alias="evo.num_generations", gt=0)
    cost: float | None = Field(None, alias="evo.max_api_costs", gt=0, allow_inf_nan=False)
    program: str | None = Field(None, alias="evo.init_program_path")
    text_feedback: bool = Field(True, alias="evo.use_text_feedback")
    evaluator: str | None = Field(None, alias="job.eval_program_path")
    arguments: dict[str, str | int | float | bool | None] = Field({}, alias="job.extra_cmd_args")
    time: str = Field("0:0:0", alias="job.time", pattern=r"^[0-9]{1,4}:[0-9]{1,4}:[0-9]{1,6}$")

    @property
    def seconds(self) -> int:
        hours, minutes, seconds = map(int, self.time.split(":"))
        return 3600 * hours + 60 * minutes + seconds


@dataclass
class Config:
    settings: Settings
    files: list[str]
    not_carried: list[str]
    notes: list[str]


def read(folder: Path, wanted: str | None) -> Config:
    """The script's values take precedence, as they do when it loads the YAML file."""
    script = Script(folder / SCRIPT)
    names = [
        path.name
        for path in folder.glob("*.y*ml")
        if path.is_file() and _OWN_KEYS.search(decode(path.read_bytes()))
    ]
    names.sort(key=lambda name: (name not in script.texts(), Path(name).stem != "shinka", name))
    name, notes = wanted or next(iter(names), None), []
    found = (
        of_yaml(parse(folder / name, RootModel[dict[Any, Any]]).root) if name else {}
    ) | script.settings()
    if not wanted and names[1:]:
        notes.append(f"The settings are those of {name}. With --config, choose {listing(names[1:])}.")
    if isinstance(message := found.get("evo.task_sys_msg"), Computed) and message.start:
        found["evo.task_sys_msg"] = message.start
        notes.append(
            f"The goal lacks the end of the task's message, which {SCRIPT} computes. Add that to it."
        )
    found = {key: value for key, value in found.items() if value is not None}
    aliases = {each.alias for each in Settings.model_fields.values()}
    carried = {key: value for key, value in found.items() if key in aliases and _is_known(value)}
    try:
        settings = Settings.model_validate(carried)
    except ValidationError as error:
        first = error.errors()[0]
        where = SCRIPT if first["loc"][0] in script.settings() else name
        raise InputError(f"In {where}, correct {first['loc'][0]}: {first['msg']}.") from None
    left = dict.fromkeys("db" if key.startswith("db.") else key for key in found if key not in carried)
    return Config(settings, [SCRIPT, *names], list(left), notes)


def _is_known(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else [value]
    return not any(isinstance(each, Computed) for each in parts)


@dataclass(frozen=True)
class Computed:
    """A value that only running the script would give."""

    start: str = ""  # what is known of a text


def of_yaml(document: dict[Any, Any]) -> dict[str, Any]:
    """By names such as `evo.num_generations`, as on ShinkaEvolve's own command line."""
    found: dict[str, Any] = {}
    for key, value in document.items():
        if isinstance(value, dict):
            found |= {f"{str(key).removesuffix('_config')}.{name}": each for name, each in value.items()}
        else:
            found[str(key)] = value
    return found


class Script:
    def __init__(self, path: Path) -> None:
        try:
            self._nodes = list(ast.walk(ast.parse(path.read_bytes() if path.is_file() else "", path.name)))
        except (SyntaxError, ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid Python: {error}. Correct it.") from None
        self._values: dict[str, list[ast.expr | None]] = defaultdict(list)
        assigned = {id(target): value for target, value in self._assignments()}
        for node in self._nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._values[node.id].append(assigned.get(id(node)))
        self._known: dict[str, Any] = {}

    def texts(self) -> list[str]:
        return [n.value for n in self._nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]

    def settings(self) -> dict[str, Any]:
        """The arguments of its configuration classes, and what it sets as in config["evo_config"]["x"] = 1."""
        found: dict[str, Any] = {}
        for call in (node for node in self._nodes if isinstance(node, ast.Call)):
            for ending, section in _SECTIONS.items():
                if _called(call).endswith(ending):
                    given = {k: v for k, v in self._keywords(call).items() if not k.endswith("_config")}
                    found |= of_yaml({section: given}) if section else given
        for target, value in self._assignments():
            match target:
                case ast.Subscript(ast.Subscript(_, ast.Constant(str(section))), ast.Constant(str(key))):
                    found |= of_yaml({section: {key: self._value(value)}})
                case ast.Attribute(ast.Name(section), key) if section.endswith("_config"):
                    found |= of_yaml({section: {key: self._value(value)}})
        return found

    def _assignments(self) -> Iterator[tuple[ast.expr, ast.expr]]:
        for node in self._nodes:
            match node:
                case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                    yield target, value

    def _keywords(self, call: ast.Call) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for each in call.keywords:
            value = self._value(each.value)
            found |= {each.arg: value} if each.arg else value if isinstance(value, dict) else {}
        return found

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Name(name) if len(self._values[name]) == 1:
                if name not in self._known:
                    self._known[name] = Computed()  # in case it is defined by itself
                    self._known[name] = self._value(self._values[name][0])
                return self._known[name]
            case ast.Dict(keys, values):
                return {str(self._value(k)): self._value(v) for k, v in zip(keys, values, strict=True)}
            case ast.Call(_, []) if _called(node) == "dict":
                return self._keywords(node)
            case ast.Call(ast.Attribute(inner, "strip" | "lstrip" | "rstrip" | "resolve"), []):
                return self._value(inner)
            case ast.Call(_, [inner]) if _called(node) in _TEXT:
                text = self._value(inner)
                return _TEXT[_called(node)](text) if isinstance(text, str) else text
            case ast.BinOp(left, ast.Div(), ast.Constant(str(name))):  # the script's folder / "initial.py"
                return f"{folder}/{name}" if isinstance(folder := self._value(left), str) else name
            case ast.BinOp(left, ast.Add(), right):
                return _joined([self._value(left), self._value(right)])
            case ast.JoinedStr(parts):
                return _joined([self._value(each) for each in parts])
            case ast.FormattedValue(inner, -1, None):
                return str(value) if isinstance(value := self._value(inner), int | float) else value
        try:
            return ast.literal_eval(node) if node else Computed()
        except (ValueError, TypeError):
            return Computed()


def _called(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]


def _joined(parts: list[Any]) -> str | Computed:
    text = ""
    for part in parts:
        if not isinstance(part, str):
            return Computed(text + (part.start if isinstance(part, Computed) else ""))
        text = (text + part)[:1_000_000]
    return text
