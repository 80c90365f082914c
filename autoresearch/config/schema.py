"""JSON Schemas of the objective and evaluator files, for editors. They do not check how keys go together."""

import tomllib
from importlib.resources import files
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.fields import Table
from autoresearch.config.objective import Objective
from autoresearch.util.json_schema import NUMBER, Schema, any_case, text

MODELS: dict[str, type[Table]] = {"objective": Objective, "evaluator": Evaluator}
_BOOLEANS = (
    "true",
    "false",
    "yes",
    "no",
    "on",
    "off",
    "t",
    "f",
    "y",
    "n",
    "1",
    "0",
)  # as pydantic reads them
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def schema(kind: str) -> Schema:
    """In draft 7 and without references, which is what the most editors read."""
    generated = MODELS[kind].model_json_schema(schema_generator=_AsTyped)
    tables = generated.pop("$defs")
    _describe({**tables, MODELS[kind].__name__: generated})
    if guard := tables.get("Guard"):
        tables["Guard"] = _guard_as_typed(guard, tables["Rule"])
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"autoresearch {kind}"}
    return heading | dict(_tidy(generated, tables))


class _AsTyped(GenerateJsonSchema):
    """TOML has no null, and a number or a boolean may be in quotes."""

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        shown = schema.get("default") is not None and isinstance(schema["default"], str | int | float)
        return super().default_schema(schema) if shown else self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def int_schema(self, schema: Any) -> Schema:
        return _or_quoted(super().int_schema(schema), schema, r"[-+]?\d[\d_]*(\.0+)?")

    def float_schema(self, schema: Any) -> Schema:
        return _or_quoted(super().float_schema(schema), schema, NUMBER)

    def bool_schema(self, schema: Any) -> Schema:
        others = (
            []
            if schema.get("strict")
            else [text(any_case(_BOOLEANS)), {"type": "integer", "minimum": 0, "maximum": 1}]
        )
        return {"anyOf": [super().bool_schema(schema), *others]}


def _or_quoted(plain: Schema, core: Any, pattern: str) -> Schema:
    return plain if core.get("strict") else plain | text(pattern) | {"type": [plain["type"], "string"]}


def _describe(tables: dict[str, Schema]) -> None:
    """A table's keys are looked up under its name, and then under [shared]."""
    help = tomllib.loads(files(__package__).joinpath("help.toml").read_text("utf-8"))
    for name, table in tables.items():
        table.pop("description", None)
        table.pop("title", None)
        for key, value in table.get("properties", {}).items():
            if description := (help["shared"] | help.get(name, {})).get(key):
                value["description"] = description


def _guard_as_typed(stored: Schema, rule: Schema) -> Schema:
    """It is written as one rule, or as a preset; a run stores it with all its rules."""
    needs = (rule["required"], ["preset", "file"], stored["required"])
    return {
        "type": "object",
        "properties": rule["properties"] | stored["properties"],
        "additionalProperties": False,
        "anyOf": [{"required": keys} for keys in needs],
    }


def _tidy(node: Any, tables: dict[str, Schema]) -> Any:
    """Inline the references, and flatten nested choices."""
    if isinstance(node, list):
        return [_tidy(each, tables) for each in node]
    if not isinstance(node, dict):
        return node
    node = {_BOUNDS.get(key, key): _tidy(value, tables) for key, value in node.items()}
    if reference := node.pop("$ref", None):
        node = _tidy(tables[reference.rpartition("/")[2]], tables) | node
    if "anyOf" in node:
        node["anyOf"] = [
            inner for each in node["anyOf"] for inner in (each["anyOf"] if [*each] == ["anyOf"] else [each])
        ]
    for key in ("anyOf", "allOf"):
        if len(node.get(key, ())) == 1:
            node = node.pop(key)[0] | node
    return node
