"""Measure how well failures are grouped by cause: python scripts/causes_trial.py tuning|test

Real programs are made to fail by a known fault, and the fault is the label of whatever they print. No fault is
in both parts. A program that is not installed is left out. The only servers are this script's own, on loopback.
"""

import http.server
import random
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator

from autoresearch.decision import causes, wording
from autoresearch.logbook import signature

SUBJECTS = ("orders", "invoice", "report")  # what differs between two failures of one cause


def py(code: str) -> str:
    return f"{sys.executable} -IS -c {shlex.quote(code)}"


def node(code: str) -> str:
    show = "e => console.error(`${e}`, e.cause?.message ?? '')"
    return "node -e " + shlex.quote(f"(async () => {{{code}}})().catch({show})")


def perl(code: str) -> str:
    return f"perl -e {shlex.quote(code)}"


def reading(path: str) -> list[str]:
    return [
        *(py(f"open('{path}').read()"), node(f"require('fs').readFileSync('{path}')")),
        perl(f'open F, "<{path}" and defined read F, $_, 1 or die "Cannot load {path}: $!"'),
        *(f"cat {path}", f"sort {path}", f"grep x {path}"),
    ]


def writing(path: str) -> list[str]:
    return [
        py(f"with open('{path}', 'w') as file: file.write('x')"),
        node(f"require('fs').writeFileSync('{path}', 'x')"),
        *(f"echo x | tee {path}", f"echo x | dd of={path} status=none", f"echo x | sort -o {path}"),
    ]


def fetching(port: int, path: str) -> list[str]:
    url = f"http://127.0.0.1:{port}/{path}"
    return [
        py(f"import urllib.request as r; r.urlopen('{url}', timeout=0.3)"),
        node(
            f"r = await fetch('{url}', {{signal: AbortSignal.timeout(300)}});"
            "if (!r.ok) throw Error(`Request failed: ${r.status} ${r.statusText}`)"
        ),
        f"curl -fsS -m 0.3 {url}",
        f"wget -t 1 -T 0.3 -O - {url} 2>&1 | tail -n 2 >&2",
    ]


def importing(name: str) -> list[str]:
    return [py(f"import {name}"), py(f"import runpy; runpy.run_module('{name}')"), node(f"require('{name}')")]


def querying(sql: str) -> list[str]:
    sql = f"create table t (id unique); {sql}"
    return [f"sqlite3 :memory: '{sql}'", py(f"import sqlite3; sqlite3.connect('').executescript('{sql}')")]


def faults(part: str, closed: int, silent: int, server: int) -> dict[str, list[str]]:
    """Each fault's commands, in which @ stands for the subject."""
    if part == "tuning":
        return {
            "missing file": [*reading("in/@.csv"), "cd @", "ls @"],
            "a folder for a file": ["mkdir @.txt; " + each for each in reading("@.txt")],
            "not executable": [
                "touch @.sh; " + each
                for each in ("./@.sh", "env ./@.sh", py("import subprocess; subprocess.run('./@.sh')"))
            ],
            "port closed": fetching(closed, "@"),
            "HTTP 404": fetching(server, "404/@"),
            "HTTP 401": fetching(server, "401/@"),
            "no module pandas": importing("pandas"),
            "no module requests": importing("requests"),
            "no key price": [py("{'@': 1}['price']"), py("'@ {price}'.format()")],
            "no key name": [py("{'@': 1}['name']"), py("'@ {name}'.format()")],
            "zero divisor": [
                *(py("1 / 0"), py("1.5 / 0"), py("1 % 0"), perl("$x = 0; 1 / $x"), node("1n / 0n")),
                *("expr 1 / 0", "jq -n '0 as $x | 1 / $x'"),
            ],
            "text for a number": [
                *(py("int('@')"), py("float('@')"), node("BigInt('@')"), "printf %d @", "seq @"),
            ],
            "index too large": [py("[][3]"), py("'@'[30]"), py("()[1]"), py("[1].pop(4)")],
            "wrong arguments": [py("def @(a): pass\n@()"), py("def @(a, b, c): pass\n@(1)")],
            "duplicate row": querying("insert into t values (1), (1)"),
        }
    return {
        "disk full": ["ln -s /dev/full @.out; " + each for each in writing("@.out")],
        "a file for a folder": ["touch @; " + each for each in reading("@/a.csv")],
        "loop of links": ["ln -s @.csv @.csv; " + each for each in reading("@.csv")],
        "name too long": writing("@" * 60),
        "already there": [
            "mkdir @; " + each
            for each in ("mkdir @", py("import os; os.mkdir('@')"), node("require('fs').mkdirSync('@')"))
        ],
        "folder not empty": [
            "mkdir -p @/a; " + each
            for each in ("rmdir @", py("import os; os.rmdir('@')"), node("require('fs').rmdirSync('@')"))
        ],
        "no answer": fetching(silent, "@"),
        "HTTP 500": fetching(server, "500/@"),
        "HTTP 503": fetching(server, "503/@"),
        "not JSON": [py("import json; json.loads('{@')"), node("JSON.parse('{@')"), "echo '{@' | jq ."],
        "endless recursion": [
            *(py("def @(): @()\n@()"), py("def @(x): return repr([x]) + @([x])\n@(1)")),
            node("function @() { @() }; @()"),
        ],
        "undefined total": [py("total"), node("total"), "set -u; echo $total"],
        "undefined limit": [py("limit"), node("limit"), "set -u; echo $limit"],
        "no table users": querying("select @ from users"),
        "no column email": querying("select email from t as @"),
        "null object": [py("None.@"), py("None['@']"), py("len(None)"), node("null.@")],
        "not UTF-8": [
            *(py("b'@\\xff'.decode()"), py("b'@\\xc3'.decode()"), py("b'\\xc3@'.decode()")),
            node("new TextDecoder('utf-8', {fatal: true}).decode(Buffer.from([255]))"),
        ],
    }


class Statuses(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_error(int(self.path.split("/")[1]))

    def log_message(self, format: str, *args: object) -> None:
        pass


def failures(part: str) -> Iterator[tuple[str, str]]:
    """Each fault, with a message that it caused."""
    with (
        socket.socket() as closed,
        socket.create_server(("127.0.0.1", 0)) as silent,
        http.server.HTTPServer(("127.0.0.1", 0), Statuses) as server,
    ):
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ports = (each.getsockname()[1] for each in (closed, silent, server.socket))
        absent = [
            f"{each} " for each in ("node", "perl", "jq", "curl", "wget", "sqlite3") if not shutil.which(each)
        ]
        for fault, commands in faults(part, *ports).items():
            for command in (each for each in commands if not any(tool in each for tool in absent)):
                for subject in SUBJECTS:
                    with tempfile.TemporaryDirectory() as folder:
                        argv, env = ["bash", "-c", command.replace("@", subject)], {"PATH": "/usr/bin:/bin"}
                        done = subprocess.run(
                            argv, cwd=folder, env=env, capture_output=True, text=True, timeout=30
                        )
                    assert done.stderr.strip(), f"{argv} did not fail"
                    yield fault, done.stderr
        server.shutdown()


def pairs(keys: list[object]) -> int:
    return sum(count * (count - 1) // 2 for count in Counter(keys).values())


def report(title: str, batches: list[list[tuple[str, str]]]) -> None:
    totals = {"exact signature": Counter[str](), "by cause": Counter[str]()}
    for batch in batches:
        general = [wording.general(wording.gist(message)) for _, message in batch]
        grouped = causes.group(Counter(general))
        found = (list(map(signature.pattern_id, general)), [grouped[each] for each in general])
        labels = [fault for fault, _ in batch]
        for total, groups in zip(totals.values(), found, strict=True):
            right = pairs([*zip(labels, groups, strict=True)])
            total.update(
                right=right, joined=pairs([*groups]), alike=pairs([*labels]), groups=len(set(groups))
            )
    for name, total in totals.items():
        print(
            f"{title}, {name}: precision {total['right'] / total['joined']:.3f}, "
            f"recall {total['right'] / total['alike']:.3f}, {total['groups'] / len(batches):.1f} groups"
        )


def evaluate(found: list[tuple[str, str]]) -> None:
    labels, draw = sorted({fault for fault, _ in found}), random.Random(0)
    report(f"All {len(found)} failures of {len(labels)} faults", [found])
    jobs = [
        [
            each
            for fault in draw.sample(labels, 3)
            for each in draw.sample([x for x in found if x[0] == fault], 6)
        ]
        for _ in range(200)
    ]
    report("200 draws of 18 failures of 3 faults", jobs)
    words = ["".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(5000)]
    many = [f"{draw.choice(found)[1].strip()} {' '.join(draw.sample(words, 4))}" for _ in range(10_000)]
    started = time.process_time()
    causes.commonest(dict(zip(map(str, range(10_000)), many, strict=True)))
    print(f"10,000 different messages: {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    if sys.argv[1:] not in (["tuning"], ["test"]):
        sys.exit(__doc__)
    evaluate(list(failures(sys.argv[1])))
