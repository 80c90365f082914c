"""`autoresearch`, keeping what the first agent that it runs printed and wrote, for the tests to replay.

mock_recorder.py SAMPLE ARGUMENTS...
"""

import json
import re
import sys
from pathlib import Path

from autoresearch import cli
from autoresearch.process.job import Outcome
from autoresearch.proposers.agent import output
from autoresearch.proposers.agent.presets import OutputQueries


def main() -> None:
    sample, read = Path(sys.argv.pop(1)), output.read
    sample.unlink(missing_ok=True)

    def keep(queries: OutputQueries, outcome: Outcome, scratch: Path) -> output.AgentOutput:
        paths = [path for pattern in queries.files.values() for path in scratch.glob(pattern)]
        kept = {
            "ending": outcome.ending,
            "status": outcome.status,
            "stdout": _tidy(outcome.stdout),
            "log": _tidy(outcome.log) if outcome.log != outcome.stdout else None,
            "files": {_tidy(bytes(path.relative_to(scratch))): _tidy(path.read_bytes()) for path in paths},
        }
        if not sample.exists():
            sample.write_text(json.dumps(kept, indent=1) + "\n")
        return read(queries, outcome, scratch)

    output.read = keep
    cli.main()


def _tidy(data: bytes) -> str:
    """Without the brief's padding, the agent's own prompts, and the folders of the machine that ran it."""
    text = re.sub(r"(Make it low\.\s+){3,}", "", data.decode(errors="replace"))
    text = re.sub(r"(?m)^(SYSTEM|USER)\b.*\n|^ +at .*\n", "", text)
    text = re.sub(r'(?m)^\{"type":"(request/|user/message|agent/inbox).*\n', "", text)
    text = re.sub(r'("role": "(?:system|user)",\s*"content": )"(?:[^"\\]|\\.)*"', r'\1""', text)
    text = re.sub(r"(?s)\nSystem:\n.*?(?=\n\u2500{20})", "", text)
    text = re.sub(r"--tmp-[\w-]+|(?:\.\./)+tmp/[\w./-]+|/\$bunfs[\w./-]+", "path", text)
    text = re.sub(r'("(?:system|\w+_template|traceback)": ?)"(?:[^"\\]|\\.)*"', r'\1""', text)
    text = re.sub(r'"(?=[^"\n]{1500})(?:[^"\\\n]|\\.){1500,}"', '"..."', text)
    return re.sub(r"(?<![\w/:])(?:/|file:///|--)(?:tmp|work|root|home|Users)[/-][\w./@-]+", "/path", text)


if __name__ == "__main__":
    main()
