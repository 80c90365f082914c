import os
import shlex
import shutil
import subprocess
import sys

import click
import pytest
from click.shell_completion import ShellComplete

from autoresearch.cli import cli, help
from tests.harness import fingerprint, value
from tests.terminals import Terminal

LEAVES = [path for path, command in help.walk(cli) if not isinstance(command, click.Group)]


def parsed(words):
    """The innermost context, without running anything."""
    context, words = click.Context(cli, info_name="autoresearch"), list(words)
    while isinstance(context.command, click.Group):
        name = words.pop(0)
        command = context.command.commands[name]
        group = isinstance(command, click.Group)
        context = (
            help.Context(command, context, name) if group else command.make_context(name, words, context)
        )
    return context


def test_every_command_has_one_group():
    assert sorted(path for group in help.GROUPS.values() for path in group) == sorted(LEAVES)


@pytest.mark.parametrize("path", LEAVES)
def test_its_help_has_an_example_that_parses(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "records.jsonl").touch()
    with parsed(shlex.split(help.example(path))[1:]) as context:
        assert context.command_path == f"autoresearch {path}"
        assert f"Example:\n  {help.example(path)}" in context.get_help()


def test_the_help_is_grouped_and_fits_a_narrow_terminal(blank):
    page = blank.call("--help").stdout
    assert [line[:-1] for line in page.splitlines() if line.endswith(":")] == ["Options", *help.GROUPS]
    assert all(f"$ {help.example(name)}\n" in page for name in cli.commands)
    assert "$ autoresearch logbook prune --min-count 2" in blank.call("logbook", "-h").stdout
    with Terminal(40, 24) as terminal:
        assert terminal.ended(blank.spawn("resume", "--help", **terminal.streams)) == 0
        assert b"--plateau" in terminal.raw and max(map(len, terminal.raw.splitlines())) <= 40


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
