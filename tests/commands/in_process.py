"""Commands that have no Python function, run inside the test's process, where an error stays an exception."""

import io
import json
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from autoresearch.cli import cli


def call(*words, warn=print):
    """The document that `--json` prints. `warn` gets each warning."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        cli.main([*map(str, words), "--json"], "autoresearch", standalone_mode=False)
    for line in err.getvalue().splitlines():
        warn(line.removeprefix("Warning: "))
    return json.loads(out.getvalue())


def _command(*name):
    """A function whose positional arguments are the command's, and whose keywords are its options."""

    def function(*arguments, warn=print, **options):
        words = [*name]
        for each in arguments:
            words += each if isinstance(each, list | tuple) else [each]
        for key, value in options.items():
            flag = "--" + key.replace("_", "-")
            words.append(flag if value is True else f"{flag}={value}")
        return call(*words, warn=warn)

    return function


brief = _command("brief")
evidence = _command("evidence", "list")
evidence_summary = _command("evidence", "summary")
mine = _command("evidence", "mine")
logbook = _command("logbook", "list")
logbook_pattern = _command("logbook", "show")
update_logbook = _command("logbook", "update")
prune_logbook = _command("logbook", "prune")
export_logbook = _command("logbook", "export")


def mark_pattern(pattern, status, note=""):
    return call("logbook", "mark", pattern, status, f"--note={note}")


def record_evidence(content, name="records.jsonl"):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        return call("evidence", "record", path)
