"""The skill's commands are run as written, and must print the keys that it tells an agent to read."""

import json
import re
import shlex

import click
import skills_ref

from autoresearch.cli import cli
from tests.harness import fingerprint
from tests.pages import ROOT

FOLDER = ROOT / "autoresearch/skills/autoresearch"
SKILL = (FOLDER / "SKILL.md").read_text("utf-8")
PLACES = [f"{folder}/skills/autoresearch/SKILL.md" for folder in (".agents", ".claude")]


def has(document, key):
    for step in re.findall(r"\[\]|\w+", key):
        document = document[0 if step == "[]" else step]
    return True


def test_it_passes_the_formats_own_validator():
    assert skills_ref.validate(FOLDER) == []


def test_an_agent_that_follows_it_gets_a_proven_gain(project):
    project.commit({"bench.sh": 'echo "seconds: $(cat src/value).0$((AUTORESEARCH_SEED % 10))"\n'})
    steps = re.findall(r"```sh\n(.*?)```\n\nRead (.*?)\.\n", SKILL, re.S)
    assert len(steps) == SKILL.count("```sh")
    for commands, keys in steps:
        for program, *arguments in map(shlex.split, commands.splitlines()):
            assert program == "autoresearch" and "--json" in arguments
            if arguments[0] == "check":  # the person's turn
                assert project.json("evaluator", "list") == []
                project.commit()
                project.call("evaluator", "add", "autoresearch-evaluator.toml")
            if arguments[0] == "submit":
                project.write({"src/value": "7\n"})
            document = json.loads(project.call(*arguments).stdout)
            assert all(has(document, key) for key in re.findall("`(.*?)`", keys))
    assert document["paths"] == ["src/value"]
    gain = project.json("status")["gain"]
    assert gain["proven"] and gain["low"] <= 3 + 1e-9 and gain["high"] >= 3 - 1e-9


def test_the_commands_and_options_in_its_prose_exist():
    mentioned = re.findall(r"`autoresearch ([^`]*)`", SKILL)
    assert len(mentioned) > 10
    for words in map(str.split, mentioned):
        command = cli
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        options = {"--help", *(name for each in command.params for name in each.opts)}
        assert {word for word in words if word.startswith("--")} <= options


def test_it_is_installed_by_itself_and_replaces_nothing(project):
    project.write({"autoresearch.toml": "mine", PLACES[1]: "edited"})
    added = project.call("init", "--skill", "--json")
    assert json.loads(added.stdout) == {"written": PLACES[:1]} and "was kept" in added.stderr
    assert [(project.repo / place).read_text() for place in PLACES] == [SKILL, "edited"]


def test_it_is_not_written_through_a_link_that_leaves_the_repository(project):
    (project.repo / ".claude").symlink_to(project.outside)
    assert project.json("init", "--only-skill") == {"written": PLACES[:1]}
    assert fingerprint(project.outside) == {}
