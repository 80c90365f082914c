import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys

import click
import pytest
from click.shell_completion import ShellComplete

from autoresearch import commands
from autoresearch.cli import SECTIONS, cli
from autoresearch.terminal.help import example_of
from tests.harness import fingerprint, value
from tests.terminals import Terminal


def leaves(command, path):
    if isinstance(command, click.Group):
        for name, each in command.commands.items():
            yield from leaves(each, f"{path} {name}")
    else:
        yield path, command


def parsed(words):
    """The innermost context, without running anything."""
    context, words = click.Context(cli, info_name="autoresearch"), list(words)
    while isinstance(context.command, click.Group):
        name = words.pop(0)
        command = context.command.commands[name]
        group = isinstance(command, click.Group)
        context = (
            click.Context(command, context, name) if group else command.make_context(name, words, context)
        )
    return context


def test_every_command_module_is_listed_once_under_its_own_name():
    modules = {each.name for each in pkgutil.iter_modules(commands.__path__)} - {"common", "control"}
    assert sorted(name for names in SECTIONS.values() for name in names) == sorted(modules)
    assert all(command.name == name for name, command in cli.commands.items())


def test_each_commands_help_has_an_example_that_parses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "records.jsonl").touch()
    for path, command in leaves(cli, "autoresearch"):
        example = example_of(command, path)
        with parsed(shlex.split(example)[1:]) as context:
            assert context.command_path == path
            assert f"Example:\n  {example}" in context.get_help()


def test_the_help_is_grouped_and_fits_a_narrow_terminal(blank):
    page = blank.call("--help").stdout
    assert [line[:-1] for line in page.splitlines() if line.endswith(":")] == ["Options", *SECTIONS]
    listed = re.findall(r"\$ autoresearch (\w+)", page)
    assert listed == list(cli.commands) and listed[:6] == [
        "init",
        "check",
        "run",
        "status",
        "report",
        "export",
    ]
    assert "$ autoresearch logbook prune --min-count 2" in blank.call("logbook", "-h").stdout
    with Terminal(40, 24) as terminal:
        assert terminal.ended(blank.spawn("resume", "--help", **terminal.streams)) == 0
        assert b"--plateau" in terminal.raw and max(map(len, terminal.raw.splitlines())) <= 40


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status"), [("--help", 0), ("meta run -h", 0), ("completion zsh", 0), ("no-such-command", 2)]
)
def test_a_closed_pipe_is_no_error(blank, words, status):
    reader, writer = os.pipe()
    os.close(reader)
    process = blank.spawn(*words.split(), **{"stderr" if status else "stdout": writer})
    os.close(writer)
    assert not any(process.communicate()) and process.returncode == status


def test_nor_is_a_closed_standard_output(blank):
    command = f"{shlex.quote(sys.executable)} -m autoresearch runs --all >&-"
    done = subprocess.run(["sh", "-c", command], env=blank.env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def offered(line):
    *words, start = line.split(" ")
    return [item.value for item in ShellComplete(cli, {}, "autoresearch", "").get_completions(words, start)]


def stored(project):
    """Less the two files that SQLite makes for any reader, while they hold no change."""
    found = fingerprint(project.root).items()
    idle = {name for name, _ in found if name.endswith("-wal") and not (project.root / name).stat().st_size}
    return {name: each for name, each in found if name not in idle and not name.endswith("-shm")}


def test_completion_knows_what_is_stored_and_changes_nothing(project, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    monkeypatch.chdir(project.repo)
    assert offered("show ") == offered("status --run ") == offered("logbook show ") == []
    assert not project.home.exists()
    first, second = project.search(value(8), "exit 1")["run"], project.search(value(8))["run"]
    (pattern,) = (each["id"] for each in project.json("logbook", "update")["patterns"])
    before = stored(project)
    assert offered("status --run ") == [second, first]
    assert offered(f"export --run {first[:6]}") == [first]
    assert offered("show ") == offered("export --attempt ") == ["0", "1"]
    assert offered(f"diff --run {first} ") == ["0", "1", "2"]
    assert offered("evaluator show ") == offered("compare --evaluator j") == ["judge"]
    assert offered("demo bin") == offered("meta init --task bin") == ["bin-packing"]
    assert offered("logbook mark f") == [pattern]
    assert stored(project) == before


@pytest.mark.parametrize(
    "line",
    [
        "check ",
        "submit ",
        "export --patch ",
        "init --holdout ",
        "evaluator add ",
        "evaluator add --file ",
        "evidence mine ",
    ],
)
def test_the_shell_completes_a_path_itself(line):
    *words, start = line.split(" ")
    (item,) = ShellComplete(cli, {}, "autoresearch", "").get_completions(words, start)
    assert item.type == "file"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", 'eval "$(autoresearch completion bash)"'),
        ("zsh -f", 'autoload compinit; compinit -uD; eval "$(autoresearch completion zsh)"'),
        ("fish --no-config --features no-query-term", "autoresearch completion fish | source"),
    ],
)
def test_completion_in_a_real_shell(project, shell, setup):
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"needs {shell}")
    project.write({"tonight.toml": ""})
    with Terminal(120, 24) as terminal:
        options = {"cwd": project.repo, "env": project.env | {"TERM": "xterm"}, "preexec_fn": terminal.adopt}
        project.started.append(subprocess.Popen(shell.split(), **options, **terminal.streams))
        terminal.type(f"{setup}; printf 'is%s\\n' ready\n")
        terminal.showing("isready")
        terminal.type("autoresearch demo bin\t")
        terminal.showing("demo bin-packing")
        terminal.type("; autoresearch check toni\t")
        terminal.showing("check tonight.toml")
