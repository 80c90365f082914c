"""The llm proposer end to end, against a real llama.cpp server.

    python scripts/llm_trial.py MODEL.gguf [--server llama-server] [--attempts 10] [--keep DIR]

The task is to change one number in a three-line file. It prints each attempt's verdict, then the counts.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SOURCE = "def guess():\n    number = 3\n    return number\n"
JUDGE = 'from guess import guess; print("error:", abs(guess() - 7))'
OBJECTIVE = """\
goal = "Make guess() in guess.py return 7."
evaluator = "guess"
mutable = ["guess.py"]
budget = {{ attempts = {attempts}, failures = {failures} }}
selection = {{ rule = "greedy", final_pairs = 0 }}

[proposer]
model = "local"
base_url = "{url}/v1"
options = {{ temperature = 0.7, max_tokens = {tokens}, stream = {stream} }}
"""


@contextmanager
def serving(program: str, model: Path, context: int, log: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {context} --threads 1 --parallel 1"
    url, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with log.open("wb") as output:
        server = subprocess.Popen([program, "--model", model, *options.split()], stdout=output, stderr=output)
    try:
        while server.poll() is None:
            with suppress(OSError):
                direct.open(f"{url}/health", timeout=5).close()
                break
            time.sleep(0.2)
        else:
            sys.exit(log.read_text(errors="replace")[-2000:])
        yield url
    finally:
        server.kill()
        server.wait()


def trial(root: Path, arguments: argparse.Namespace) -> None:
    repo = root / "repo"
    repo.mkdir(parents=True)
    env = os.environ | {"AUTORESEARCH_HOME": str(root / "home")}

    def autoresearch(*words: str) -> str:
        command = [sys.executable, "-m", "autoresearch", *words]
        done = subprocess.run(command, cwd=repo, env=env, text=True, capture_output=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return done.stdout

    (repo / "guess.py").write_text(SOURCE)
    for command in ("init -q", "add -A", "-c user.name=A -c user.email=a@b.invalid commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=repo, check=True)
    autoresearch(
        "evaluator", "add", "guess", "--metric", "error", "--minimize", "--", "{python}", "-c", JUDGE
    )
    with serving(arguments.server, arguments.model, arguments.context, root / "server.log") as url:
        settings = vars(arguments) | {"url": url, "failures": arguments.attempts + 1}
        settings["stream"] = json.dumps(arguments.stream)
        (repo / "autoresearch.toml").write_text(OBJECTIVE.format(**settings))
        start = time.monotonic()
        autoresearch("run")
        seconds = time.monotonic() - start
    counts: Counter[str] = Counter()
    for attempt in json.loads(autoresearch("history", "--json"))[1:]:
        log = autoresearch("logs", str(attempt["attempt"]))
        (root / f"attempt-{attempt['attempt']}.log").write_text(log)
        complaints = re.findall(r"^--- sent back\n(.{0,50})", log, re.M)
        outcome = attempt["reason"] or attempt["verdict"] or "in flight"
        print(attempt["attempt"], outcome, *complaints, sep="\t")
        counts.update([outcome, *(f"sent back: {each}" for each in complaints)])
        counts.update(re.findall(r"^--- (reply \(\w+\)|no reply)$", log, re.M))
    print(*(f"{count:4} {what}" for what, count in sorted(counts.items())), f"{seconds:.0f} s", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--server", default="llama-server")
    parser.add_argument("--attempts", type=int, default=10)
    parser.add_argument("--tokens", type=int, default=150, help="for each reply")
    parser.add_argument("--context", type=int, default=8192)
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the run and the logs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trial((arguments.keep or Path(scratch)).resolve(), arguments)


if __name__ == "__main__":
    main()
