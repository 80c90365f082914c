"""The schemas, under a real validator, against the loader."""

import copy
import json
import tomllib

import pytest
from jsonschema import Draft7Validator

from autoresearch.config.load import validate
from autoresearch.config.schema import MODELS, schema
from autoresearch.errors import InputError
from tests.pages import ROOT, blocks

VALIDATORS = {kind: Draft7Validator(schema(kind)) for kind in MODELS}
LEAST = {
    "objective": {"goal": "g", "evaluator": "e", "mutable": ["a"], "proposer": {"command": ["p"]}},
    "evaluator": {"name": "n", "command": ["c"], "metric": "m", "direction": "minimize"},
}
SPELLINGS = [
    *(0, 1, 3, 0.5, 2.0, 2**30, True, False, "3", " 1e3", "1_000", "0.5", "yes", "False", "word", "make test"),
    *("90 s", "1h30m", "1 Hour, 5 mins", "8GiB", "1.5 gb", "1 %", "All", "MAX", " Last", "go test", "None"),
    *("not_worse", "~/x", "host:80", [], ["a"], ["a", "-b"], ["a b", "c d"], ["a", 1], [["a", 1]], ["hardcoded"]),
    *({}, {"A": 1}, [{"A": "1"}], {"within": "1%"}, [{"timeout": "1m"}], {"m": {"max": "1"}}),
]  # fmt: skip


def complaints(kind, table):
    return [error.message for error in VALIDATORS[kind].iter_errors(table)]


def loads(kind, table):
    try:
        return bool(validate(MODELS[kind], table, kind))
    except InputError:
        return False


def tables(block):
    try:
        return [tomllib.loads(block)]
    except tomllib.TOMLDecodeError:  # it lists alternatives, one a line
        return [tomllib.loads(line) for line in block.splitlines()]


def keys(node, path=()):
    for inner in (node, *node.get("anyOf", ())):
        for key, value in inner.get("properties", {}).items():
            yield (*path, key), value
            yield from keys(value, (*path, key))
        for deeper in filter(
            lambda each: isinstance(each, dict), map(inner.get, ("items", "additionalProperties"))
        ):
            yield from keys(deeper, (*path, None))


@pytest.mark.parametrize("kind", MODELS)
def test_the_committed_schema_is_valid_and_is_what_the_command_prints(blank, kind):
    printed = blank.call("schema", kind).stdout
    Draft7Validator.check_schema(json.loads(printed))
    path = f"schemas/{kind}.schema.json"
    assert (ROOT / path).read_text() == printed, f"Run `autoresearch schema {kind} > {path}`."


@pytest.mark.parametrize("kind", MODELS)
def test_every_key_has_help(kind):
    assert not [path for path, value in keys(schema(kind)) if not value.get("description")]


def test_the_bundled_files_pass():
    for kind, pattern in (
        ("objective", "objectives/*/autoresearch.toml"),
        ("evaluator", "evaluators/*/evaluator.toml"),
    ):
        found = {path: complaints(kind, tomllib.loads(path.read_text())) for path in ROOT.glob(pattern)}
        assert len(found) >= 5 and not any(found.values()), found


def test_the_examples_in_the_docs_pass():
    tried = 0
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for block in blocks(page, "toml"):
            for kind, least in LEAST.items():
                for table in (least | each for each in tables(block)):
                    if loads(kind, table):
                        tried += 1
                        assert not complaints(kind, table), (page, block)
    assert tried >= 25


@pytest.mark.parametrize("kind", MODELS)
def test_whatever_spelling_the_loader_takes_for_a_key_the_schema_takes(kind):
    taken, refused = 0, []
    for path in {path for path, _ in keys(schema(kind)) if None not in path}:
        for value in SPELLINGS:
            table = inner = copy.deepcopy(LEAST[kind])
            if path[0] == "proposer" and path[-1] in ("sampler", "startup", "candidates", "changes"):
                table["proposer"] = {"parameters": {"a.py#A": {"low": 1, "high": 2.5}}}
            elif path[0] == "proposer" and path[-1] in ("agent", "model", "args"):
                table["proposer"] = {"agent": "claude"}
            for key in path[:-1]:
                inner = inner.setdefault(key, {})
            inner[path[-1]] = value
            if loads(kind, table):
                taken += 1
                if not VALIDATORS[kind].is_valid(table):
                    refused.append((path, value))
    assert taken > 150 and not refused


@pytest.mark.parametrize(
    ("kind", "typo"),
    [
        ("objective", 'mutabel = ["a"]'),
        ("objective", "mutable = []"),
        ("objective", "budget.attempt = 3"),
        ("objective", "budget.attempts = -1"),
        ("objective", "budget.attempts = 1.5"),
        ("objective", 'budget.attempts = "many"'),
        ("objective", 'budget.time = "8 horus"'),
        ("objective", "budget.cost = 0"),
        ("objective", 'selection.rule = "confrim"'),
        ("objective", 'selection.min_gain = "1 percent"'),
        ("objective", "search.workers = 0"),
        ("objective", 'policy.require_approval = "ture"'),
        ("objective", 'proposer.agnet = "claude"'),
        ("objective", 'proposer.parameters."a.py#A" = { lo = 1, high = 2 }'),
        ("objective", 'guards = [{ key = "a.yaml#b", only = "shrinks" }]'),
        ("objective", 'guards = [{ key = "a.yaml#b" }]'),
        ("objective", 'guards = [{ preset = "agent-harness" }]'),
        ("evaluator", 'direction = "minimze"'),
        ("evaluator", 'memory = "8 gigs"'),
        ("evaluator", 'format = "criterium"'),
        ("evaluator", "command = []"),
        ("evaluator", 'check = ["make"]'),
        ("evaluator", "constraints.vram.maximum = 1"),
        ("evaluator", "splits.holdout_fraction = 20"),
        ("evaluator", 'stages = [{ witin = "1%" }]'),
    ],
)
def test_a_typo_fails_both(kind, typo):
    table = LEAST[kind] | tomllib.loads(typo)
    assert complaints(kind, table) and not loads(kind, table)


def test_a_missing_key_fails():
    for kind, least in LEAST.items():
        for key in least:
            assert complaints(kind, {name: least[name] for name in least if name != key})
