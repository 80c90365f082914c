"""Drive real coding agents through `autoresearch run`, against a mock of their models on loopback.

    scripts/agent_trial.py [AGENT...] [--cases edit,401] [--tools DIR] [--record DIR]

It installs what is missing under --tools. Each case has a home of its own and a made-up key, and every other
host is sent to the mock as a proxy, which refuses it.
"""

import argparse
import json
import os
import sqlite3
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

import mock_models
from autoresearch.config.objective import Proposer
from autoresearch.home import RunFolder
from autoresearch.proposers.agent import Agent, presets
from autoresearch.util import files
from mock_models import Call, Model, Turn
from mock_setups import ACCOUNTS, GOOGLE_LOGIN, KEY, OUTAGES, QUOTAS, REFUSALS, SETUPS, logins

TOOLS = Path(__file__).resolve().parents[1] / ".venv/tools/agents"
# Only quoted, so none of it may be taken for an error.
QUOTED = "litellm.AuthenticationError: 401 Not logged in. 429 Too Many Requests, usage limit reached."
WORDS = f"{QUOTED}\n\nHypothesis: Seven is less.\nPrediction: It scores 7."
# Longer than one argument may be, and full of what a shell, a template or a prompt's syntax would change.
ODD = "caf\u00e9 \U0001f600 $HOME {model} {{ x }} @property `ls` !ls"
GOAL = f"Lower the score. {ODD} " + "Make it low. " * 11_000 + "THE END"


def programs(name: str, tools: Path) -> Path:
    return tools / name / ("bin" if "==" in SETUPS[name].package else "node_modules/.bin")


def install(name: str, tools: Path) -> None:
    setup, folder = SETUPS[name], tools / name
    stamp = folder / "installed"
    if stamp.exists() and stamp.read_text() == setup.package:
        return
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    if "==" in setup.package:
        run([sys.executable, "-m", "uv", "venv", "-q", "--clear", "--python", sys.executable, folder])
        pip = [sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode", "-q"]
        run([*pip, "--python", folder / "bin/python", setup.package])
    else:
        run(["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, setup.package, *setup.npm])
    stamp.write_text(setup.package)


class Trial:
    """A repository whose score is the number in src/value, and a user who has set up one agent."""

    def __init__(self, name: str, tools: Path, root: Path, model: Model) -> None:
        self.name, self.setup, self.model, self.root = name, SETUPS[name], model, root
        self.repo, self.user, self.program = root / "repo", root / "user", programs(name, tools) / name
        self.launcher, self.printed = ["-P", "-m", "autoresearch"], ""
        self.env = {
            "HOME": str(self.user),
            "PATH": f"{self.program.parent}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "AUTORESEARCH_HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),  # Codex will not keep its helpers in a home below it
            "NO_PROXY": "127.0.0.1",
            "NODE_USE_ENV_PROXY": "1",
            "CLAUDECODE": "1",  # as inside another agent's session
            self.setup.key: KEY,
        }
        self.env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), model.url)
        self.env |= {
            name: os.environ[name] for name in ("AUTORESEARCH_SANDBOX", "PYTHONPATH") if name in os.environ
        }
        self.env |= {name: value.replace("@MOCK@", model.url) for name, value in self.setup.env.items()}
        self.write(self.user, {".gitconfig": "[user]\nname = Trial\nemail = trial@example.invalid\n"})
        self.write(self.user, self.setup.files)
        (root / "tmp").mkdir()
        self.write(self.repo, {"src/value": "10\n", "README": "hello\n", **self.setup.project})
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run(["git", *command], cwd=self.repo, env=self.env, check=True)
        self.call("evaluator", "add", "value", "--metric", "score", "--minimize", "--", "cat", "src/value")

    def write(self, folder: Path, contents: dict[str, str]) -> None:
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content.replace("@MOCK@", self.model.url))

    def log_in(self) -> None:
        """In place of the key. Only this trial's processes trust the mock's certificate."""
        del self.env[self.setup.key]
        self.write(self.user, self.setup.login)
        key, certificate, host = self.root / "mock.key", self.root / "mock.pem", mock_models.TOKEN_HOST
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
        more = ["-addext", f"subjectAltName=DNS:{host}", "-keyout", str(key), "-out", str(certificate)]
        subprocess.run([*request.split(), *more], check=True, capture_output=True)
        self.model.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.model.tls.load_cert_chain(certificate, key)
        self.env["NODE_EXTRA_CA_CERTS"] = str(certificate)

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-P", "-m", "autoresearch", *arguments]
        return subprocess.run(command, cwd=self.repo, env=self.env, capture_output=True, text=True)

    def plan(self, turns: list[Turn], goal: str = "Lower the score.", **tables: dict[str, Any]) -> None:
        self.model.turns = turns
        agent = {"agent": self.name, "model": self.setup.model, "timeout": 240}
        objective: dict[str, Any] = {"goal": goal, "evaluator": "value", "mutable": ["src/**"]}
        objective |= {"budget": {"attempts": 1}, "selection": {"rule": "greedy", "final_pairs": 0}}
        objective["proposer"] = agent | {"tries": 0} | tables.get("proposer", {})
        objective |= {name: tables[name] for name in ("search", "budget") if name in tables}
        if "verifier" in tables:
            objective |= {"verifier": agent, "proposer": {"command": ["sh", "-c", "echo 7 > src/value"]}}
        self.write(self.root, {"objective.toml": tomlkit.dumps(objective)})

    def run(self) -> dict[str, Any]:
        """Until it ends or first waits. Returns the event that the agent's work led to."""
        command = [sys.executable, *self.launcher, "run", "--trust", str(self.root / "objective.toml")]
        with (self.root / "printed").open("w") as printed:
            controller = subprocess.Popen(
                command, cwd=self.repo, env=self.env, stdout=printed, stderr=printed
            )
        try:
            while controller.poll() is None and not self.events("cause", "try_later"):
                time.sleep(0.2)
        finally:
            controller.terminate()
            controller.wait()
        self.printed = (self.root / "printed").read_text()
        found = self.events("cause") or self.events("check", "review") or self.events("parameters")
        assert found, self.printed
        return found[0]

    def events(self, key: str, value: str | None = None) -> list[dict[str, Any]]:
        found = []
        for path in self.root.glob("home/runs/[!.]*/tracker.db"):
            with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
                for (body,) in database.execute("SELECT body FROM events ORDER BY seq"):
                    event = json.loads(body)
                    found.append(event.get("data", event))
        return [each for each in found if key in each and value in (None, each[key])]

    def attempt(self) -> dict[str, Any]:
        return dict(json.loads(self.call("history", "--json").stdout)[1])

    def sent(self) -> str:
        return json.dumps(self.model.requests, ensure_ascii=False)

    def explain(self) -> str:
        logs = self.call("logs", "1").stdout.splitlines()[-12:]
        return "\n".join([self.printed[-1500:], *(line[:700] for line in logs)])


def edit(trial: Trial, **proposer: Any) -> str:
    """With the agent's own tool. Nothing else in the candidate or in the user's home may change."""
    trial.plan(trial.setup.edit(WORDS), GOAL, proposer=proposer)
    before = _contents(trial.user)
    usage, attempt = trial.run()["usage"], trial.attempt()
    assert (attempt["verdict"], attempt["paths"]) == ("kept", ["src/value"]), attempt
    assert attempt["hypothesis"] == "Seven is less.", attempt
    assert ODD in trial.sent() and "THE END" in trial.sent(), "the brief was changed on its way"
    spent = (trial.model.answered * mock_models.INPUT, trial.model.answered * mock_models.OUTPUT)
    assert (usage["input_tokens"], usage["output_tokens"]) == spent, (usage, spent)
    cached = trial.model.answered * mock_models.CACHED
    assert trial.name == "aider" or usage["cached_input_tokens"] == cached, usage
    assert "cost" in usage or "cost" not in presets.every()[trial.name].meters
    if "landlock" in trial.call("status", "--json").stdout and not proposer:
        assert _contents(trial.user) == before, _contents(trial.user).keys() - before.keys()
    return str(usage)


def used(trial: Trial) -> str:
    """In a home that the agent has filled with state of its own."""
    edit(trial, sandbox="off")
    files.remove(trial.root / "home/runs")
    trial.model.answered = 0
    return edit(trial)


def tries(trial: Trial, **proposer: Any) -> str:
    """It edits, and runs the try command. Without our sandbox, by the path that it is given."""
    if not trial.setup.shell:
        return "runs no commands"
    command = "@TRY@" if proposer else '"$AUTORESEARCH_TRY"'
    *edits, words = trial.setup.edit(WORDS)
    trial.plan([*edits, trial.setup.shell(command), words], proposer={"tries": 1} | proposer)
    trial.model.try_command = lambda: str(RunFolder(next(trial.root.glob("home/runs/[!.]*"))).try_command)
    trial.run()
    assert "Tries left: 0" in trial.sent(), "the try gave no score"
    assert trial.attempt()["verdict"] == "kept", trial.attempt()
    return "it was told its score"


def history(trial: Trial) -> str:
    """Without our sandbox, its own permissions must let it read the history file."""
    readers = {"claude": "Read file_path", "gemini": "read_file file_path", "opencode": "read filePath"}
    if trial.name not in readers:
        return "not tried"
    tool, key = readers[trial.name].split()
    trial.plan([Call(tool, {key: "@TRY@"}), *trial.setup.edit(WORDS)], proposer={"sandbox": "off"})
    trial.model.try_command = lambda: str(RunFolder(next(trial.root.glob("home/runs/[!.]*"))).history)
    trial.run()
    assert r"\"verdict\": \"baseline\"" in trial.sent(), "it could not read the file"
    return "it read the file"


def review(trial: Trial) -> str:
    trial.plan([trial.setup.finish("Verdict: veto\nReason: Seven is unlucky.")], verifier={})
    usage, attempt = trial.run()["usage"], trial.attempt()
    assert attempt["reason"] == "vetoed" and "+7" in trial.sent(), attempt
    assert "Seven is unlucky." in trial.call("show", "1").stdout
    return str(usage)


def login(trial: Trial, workers: int = 1, **proposer: Any) -> str:
    """With a subscription's file in place of a key. Where the mock can renew a token, the new one must last."""
    if not trial.setup.login:
        return "not tried"
    trial.log_in()
    trial.plan(
        trial.setup.edit(WORDS), proposer=proposer, search={"workers": workers}, budget={"attempts": workers}
    )
    trial.run()
    tokens = trial.model.tokens
    assert not tokens.reused, "a refresh token was used twice"
    assert not trial.events("cause"), trial.events("cause")
    assert "kept" in [each["verdict"] for each in json.loads(trial.call("history", "--json").stdout)[1:]]
    saved = any(tokens.refresh in (trial.user / name).read_text() for name in trial.setup.login)
    assert saved == tokens.renewals == (trial.name in logins(tokens))
    return "renewed and saved" if saved else "read"


def account(trial: Trial) -> str:
    """With a login and a key, the one that it says is the one that pays."""
    if trial.name not in logins(trial.model.tokens):
        return "not tried"
    trial.log_in()
    trial.env[trial.setup.key] = KEY
    words, warns = Agent(Proposer(kind="agent", agent=trial.name)).account(trial.env)
    trial.plan(trial.setup.edit(WORDS))
    trial.run()
    assert warns and trial.setup.key in words and trial.model.paid_by == {KEY}, (words, trial.model.paid_by)
    return words


def refused(case: str, cause: str | None, trial: Trial) -> str:
    if case == "quota" and trial.name not in QUOTAS:
        return "not tried"
    if case in ("no-login", "quota"):
        trial.log_in() if case == "quota" else trial.env.pop(trial.setup.key)
    turn = QUOTAS[trial.name]() if case == "quota" else (REFUSALS | OUTAGES).get(case, REFUSALS["401"])
    trial.plan([turn], proposer={"timeout": 50 if case == "long-429" else 240})
    event = trial.run()
    assert event.get("cause") == cause and event["quick_failure"] == (case == "400"), event
    assert case != "quota" or event.get("wait", 0) > 600, event
    assert "before it asked" not in trial.printed
    return " ".join(trial.printed.split("It said:")[-1].split())[:200]


def unpaid(case: str, trial: Trial) -> str:
    """The account needs a person, so the run halts with the provider's words."""
    if trial.name not in ACCOUNTS[case]:
        return "not tried"
    trial.log_in()
    trial.plan([ACCOUNTS[case][trial.name]])
    event = trial.run()
    assert event.get("cause") == "blocked" and not event["quick_failure"], event
    return " ".join(trial.printed.split("It said:")[-1].split())[:200]


def offline(trial: Trial) -> str:
    """A login that cannot be checked is still a login."""
    if trial.name != "gemini":
        return "not tried"
    del trial.env[trial.setup.key], trial.env["GOOGLE_GEMINI_BASE_URL"]
    trial.write(trial.user, GOOGLE_LOGIN)
    trial.model.offline = True
    return refused("offline", "try_later", trial)


def silence(trial: Trial) -> str:
    trial.plan([*trial.setup.edit(WORDS)[:-1], None], proposer={"timeout": 40})
    event = trial.run()
    assert event["reason"] == "proposer_timeout", event
    return str(event["usage"])


CASES: dict[str, Callable[[Trial], str]] = {
    "edit": edit,
    "used": used,
    "try": tries,
    # dsh's own sandbox has no way to open the folder that the try command writes to.
    "unconfined": lambda trial: (edit if trial.name in ("aider", "dsh") else tries)(trial, sandbox="off"),
    "history": history,
    "review": review,
    "login": login,
    "workers": partial(login, workers=3),
    "workers-unconfined": partial(login, workers=3, sandbox="off"),
    "account": account,
    **{case: partial(refused, case, "blocked") for case in ("no-login", "401", "404")},
    **{case: partial(refused, case, "try_later") for case in ("429", "long-429", "503", "quota")},
    **{case: partial(refused, case, "try_later") for case in (*OUTAGES, "400")},
    **{case: partial(unpaid, case) for case in ACCOUNTS},
    "offline": offline,
    "silence": silence,
}
RECORDED = ("edit", "no-login", "quota", "silence", "offline", *REFUSALS, *OUTAGES, *ACCOUNTS)


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def started(name: str, tools: Path = TOOLS) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory() as root, Model() as model:
        yield Trial(name, tools, Path(root).resolve(), model)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("agents", nargs="*", default=list(SETUPS))
    parser.add_argument("--cases", default=",".join(CASES), help="%(default)s; or none, only to install")
    parser.add_argument("--tools", type=Path, default=TOOLS)
    parser.add_argument("--record", type=Path, help="keep what each agent printed, for the tests to replay")
    options = parser.parse_args()
    failures = 0
    for name in options.agents:
        install(name, options.tools.resolve())
        for case in [] if options.cases == "none" else options.cases.split(","):
            with started(name, options.tools.resolve()) as trial:
                if options.record and case in RECORDED:
                    sample = options.record.resolve() / f"{name}-{case}.json"
                    trial.launcher = [
                        str(Path(__file__).resolve().with_name("mock_recorder.py")),
                        str(sample),
                    ]
                start = time.monotonic()
                try:
                    result = f"ok: {CASES[case](trial)}"
                except AssertionError as error:
                    result, failures = f"FAILED: {error}\n{trial.explain()}", failures + 1
                strays = f" (refused: {', '.join(trial.model.strays)})" if trial.model.strays else ""
                print(f"{name} {case} {time.monotonic() - start:.0f}s{strays} {result}", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
