"""Reads an OpenEvolve task's settings. A key that is absent has OpenEvolve's default."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from autoresearch.errors import InputError
from autoresearch.search.consent.permissions import is_loopback
from autoresearch.util import limits
from autoresearch.util.text import decode_file, listing

_OPENAI = "https://api.openai.com/v1"
_OF_REQUESTS = ("temperature", "top_p", "max_tokens", "reasoning_effort")
_OWN_KEYS = re.compile(rb"(?m)^\W{0,3}(max_iterations|diff_based_evolution|checkpoint_interval)\W?:")
_Number = Annotated[float, Field(allow_inf_nan=False)]
Model = TypeVar("Model", bound=BaseModel)


class _Table(BaseModel, extra="allow"):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, table: Any) -> Any:
        return {str(k): v for k, v in table.items() if v is not None} if isinstance(table, dict) else table


class _Model(_Table):
    name: str | None = None
    weight: _Number = 1.0
    provider: str | None = None
    api_base: str | None = None
    api_key: str | None = None
    temperature: _Number | None = None
    top_p: _Number | None = None
    max_tokens: int | None = None
    reasoning_effort: str | None = None


class _Llm(_Model):
    models: list[_Model] = []
    primary_model: str | None = None
    system_message: str = ""


class _Prompt(_Table):
    system_message: str = ""


class _Evaluator(_Table):
    timeout: Annotated[_Number, Field(gt=0)] = 300
    cascade_evaluation: bool = True
    cascade_thresholds: list[_Number] = [0.5, 0.75, 0.9]


class _File(_Table):
    max_iterations: Annotated[int, Field(gt=0)] | None = None
    early_stopping_patience: int = 0
    llm: _Llm = _Llm()
    prompt: _Prompt = _Prompt()
    evaluator: _Evaluator = _Evaluator()
    database: _Table = _Table()


@dataclass
class Config:
    timeout: float  # of each stage
    cascade: list[float] | None  # the thresholds
    features: list[str]  # metrics that are no part of the mean
    budget: dict[str, Any]
    not_carried: list[str]
    goal: str | None = None
    proposer: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    proposer_notes: list[str] = field(default_factory=list)


def files(folder: Path) -> list[str]:
    """The likeliest first."""
    found = [
        path.relative_to(folder).as_posix()
        for path in (*folder.glob("*.y*ml"), *folder.glob("configs/*.y*ml"))
        if path.is_file() and _is_config(path)
    ]
    return sorted(found, key=lambda name: (Path(name).stem != "config", "/" in name, name))


def _is_config(path: Path) -> bool:
    is_beside_program = any(path.parent.glob("init*_program.*"))
    return (path.stem.startswith("config") and is_beside_program) or bool(_OWN_KEYS.search(_start(path)))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.MIB + 1)


def read(folder: Path, wanted: str | None) -> Config:
    names = files(folder)
    name = wanted or next(iter(names), None)
    file = parse(folder / name, _File) if name else _File()
    features = getattr(file.database, "feature_dimensions", None)
    features = list(map(str, features)) if isinstance(features, list) else []
    budget = {"attempts": file.max_iterations or 20, "plateau": max(0, file.early_stopping_patience)}
    config = Config(
        file.evaluator.timeout,
        file.evaluator.cascade_thresholds if file.evaluator.cascade_evaluation else None,
        [each for each in features if each not in ("complexity", "diversity", "score")],
        budget,
        list(_unknown(file)),
    )
    if not wanted and names[1:]:
        config.notes.append(f"The settings are those of {name}. With --config, choose {listing(names[1:])}.")
    config.goal = _goal(folder / (name or "-"), file.prompt) or file.llm.system_message.strip() or None
    _add_proposer(config, file.llm)
    return config


def parse(path: Path, model: type[Model]) -> Model:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    if not path.is_file() or len(content := _start(path)) > limits.MIB:
        raise InputError(f"{path} is not a file of up to 1 MiB. Name the task's settings with --config.")
    loader = YAML(typ="safe", pure=True)
    loader.allow_duplicate_keys = True
    try:
        return model.model_validate(loader.load(decode_file(content, path)) or {})
    except ValidationError as error:  # no value is quoted, since one may be a key
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        said = (
            "it should hold keys and values" if first["type"] in ("model_type", "dict_type") else first["msg"]
        )
        raise InputError(f"In {path}, correct {where}: {said}.") from None
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path} is not valid YAML. Correct {f'line {mark.line + 1}' if mark else 'it'}."
        ) from None


def _unknown(table: _Table, prefix: str = "") -> Iterator[str]:
    for key, value in table:
        if key in (table.model_extra or {}):
            yield prefix + key
        elif key == "database":
            yield from ["database"] if value.model_extra else []
        elif isinstance(value, _Table):
            yield from _unknown(value, f"{key}.")


def _goal(path: Path, prompt: _Prompt) -> str | None:
    """A system message of one word is the name of a template."""
    message = prompt.system_message.strip() or "system_message"
    if re.fullmatch(r"\w{1,100}", message):
        template = path.parent / str(getattr(prompt, "template_dir", "\0")) / f"{message}.txt"
        is_own = template.is_file() and template.resolve().is_relative_to(path.parent.resolve())
        return decode_file(_start(template), template).strip() if is_own else None
    return message


def _add_proposer(config: Config, llm: _Llm) -> None:
    listed = [*llm.models, _Model(name=llm.primary_model, weight=1.0 if llm.primary_model else 0)]
    if not (listed := sorted((each for each in listed if each.name), key=lambda each: -each.weight)):
        return
    config.not_carried += [f"the model {each.name}" for each in listed[1:]]
    config.not_carried += [f"llm.models.{key}" for key in listed[0].model_extra or ()]
    model = llm.model_copy(update=listed[0].model_dump(exclude_none=True))
    server = (model.api_base or _OPENAI).strip()
    if model.provider == "claude_code" and shutil.which("claude"):
        config.proposer = {"agent": "claude", "model": model.name}
    elif model.provider not in (None, "openai"):
        config.not_carried.append("llm.provider")
    elif re.search(r"[@?$]", server):  # a login or a key
        config.not_carried.append("llm.api_base")
    else:
        named = re.fullmatch(r"\$\{(\w+)\}", model.api_key or "")
        variable = named[1] if named else None if is_loopback(server) else "OPENAI_API_KEY"
        config.proposer = {
            "model": model.name,
            "base_url": None if server.rstrip("/") == _OPENAI else server,
            "api_key_env": variable,
            "options": model.model_dump(include=set(_OF_REQUESTS), exclude_none=True),
        }
        if model.api_key and not named:
            config.not_carried.append("llm.api_key")
            config.proposer_notes.append(
                "The key was not copied. `api_key_env` names the variable that holds it."
            )
