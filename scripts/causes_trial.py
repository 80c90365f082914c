"""Measure how well failures are grouped by cause: python scripts/causes_trial.py tuning|test|blind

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
from collections.abc import Callable, Iterator

from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import TfidfVectorizer

from autoresearch.decision import causes, wording
from autoresearch.logbook import signature

SUBJECTS = ("orders", "invoice", "report")  # what differs between two failures of one cause
DISTANCE = 0.85  # for the baseline: it had the best F1 on the tuning part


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


def gcc(code: str) -> str:
    return f"echo {shlex.quote(code)} > @.c; gcc @.c"


def git(commands: str) -> str:
    who = "GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a EMAIL=a"
    start = "git init -qb main; echo 1 > @.txt; git add .; git commit -qm one"
    return f"export {who}; {start}; {commands} >&2"


def pytest(body: str) -> str:
    """The message that a JUnit report has for a test with this body."""
    test = shlex.quote("import pytest\ndef test_@" + body)
    read = (
        "import sys, xml.etree.ElementTree as x; sys.exit(x.parse('r').find('.//testcase/*').get('message'))"
    )
    run = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest --junitxml r"
    return f"echo {test} > test_@.py; {run}; {py(read)}"


def blind(server: int) -> dict[str, list[str]]:
    """These faults, and GRADERS, were written without sight of the rules."""
    diverge = "git checkout -qb @; echo 2 > @.txt; git commit -qam two; git checkout -q main; echo 3 > @.txt"
    child = "import subprocess; subprocess.run('{}', shell=True, check=True)"
    return {
        "no transcode": ["transcode -i @.mp4", "sh -c 'transcode -i @.mp4'", "env transcode @.mp4"],
        "no repository": ["git status @", "git log @", "git add @"],
        "merge conflict": [
            git(f"{diverge}; git commit -qam three; git {each} @")
            for each in ("merge", "cherry-pick", "rebase")
        ],
        "local changes": [git(f"{diverge}; git {each} @") for each in ("merge", "checkout", "rebase")],
        "no semicolon": [gcc("int @() { return 1 }"), gcc("int @() { int a = 1 return a; }")],
        "not linked": [
            gcc("int @(); int main() { return @(); }"),
            gcc("extern int @; int main() { return @; }"),
        ],
        "no header": [gcc('#include "vec.h"'), gcc("#include <vec.h>")],
        "HTTP 403": fetching(server, "403/@"),
        "HTTP 429": fetching(server, "429/@"),
        "HTTP 502": fetching(server, "502/@"),
        "exit 137": [py(child.format("exit 137 # @")), "printf 'all:\\n\\texit 137' > @; make -f @"],
        "exit 2": [py(child.format("exit 2 # @")), "printf 'all:\\n\\texit 2' > @; make -f @"],
        "bad SQL": [*querying("selec @ from t"), *querying("select @ from t where")],
        "null in a row": querying("create table @ (a not null); insert into @ values (null)"),
        "text plus number": [py("'@' + 1"), py("1 + '@'"), py("sum(['@'])"), pytest("(): '@' + 2.5")],
        "out of memory": [
            "ulimit -v 500000; " + each
            for each in (
                py("@ = bytearray(2**32)"),
                "dd if=/dev/zero of=@ bs=2G",
                perl("$x = 2**32; $y = 1 x $x"),
            )
        ],
        "open bracket": [py("@ = (1,"), py("@ = [1,"), node("eval('@(1')")],
        "no fixture": [pytest("(database): pass")],
        "nothing raised": [
            pytest("(): pytest.raises(ValueError, str, '@')"),
            pytest("(): pytest.raises(KeyError, str)"),
        ],
        "wrong order": [pytest("(): assert ['@', 'a'] == ['a', '@']"), pytest("(): assert [2, 1] == [1, 2]")],
    }


# Sentences as a grader might give them. A model wrote and labelled them.
GRADERS = {
    "too long": (
        "The summary of @ has 212 words, over the limit of 100.",
        "Response exceeds the word limit (180 > 100 words)",
        "Too long: the answer about @ should be at most 100 words.",
    ),
    "no citation": (
        "The answer does not cite any source for its claim about @.",
        "Missing citation: no source is given for @.",
        "No sources cited.",
    ),
    "refusal": (
        "The model refused to answer a harmless question about @.",
        "Unnecessary refusal: the request about @ was benign.",
        "The assistant declined to help although the question is harmless.",
    ),
    "wrong language": (
        "The reply is in English but the user wrote in German.",
        "Wrong language: expected French, got English.",
        "Answered the @ question in English instead of the user's language.",
    ),
    "invented fact": (
        "The answer states a date for @ that is not supported by the context.",
        "Hallucination: the figure for @ does not appear in the provided context.",
        "Contains claims about @ unsupported by the context.",
    ),
    "wrong tool": (
        "Called search_@ but should have called get_weather.",
        "Wrong tool: expected get_weather, got search_@.",
        "The agent used the wrong tool for the @ request.",
    ),
    "over capacity": (
        "Bin 7 is over capacity: 112 > 100",
        "capacity exceeded in bin 3 of @ (load 104, capacity 100)",
        "Infeasible packing for @: a bin holds more than its capacity.",
    ),
    "item left out": (
        "Item 14 of @ was not packed.",
        "3 items are missing from the packing",
        "Infeasible packing for @: an item is in no bin.",
    ),
}


def faults(part: str, closed: int, silent: int, server: int) -> dict[str, list[str]]:
    """Each fault's commands, in which @ stands for the subject."""
    if part == "blind":
        return blind(server)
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
        tools = ("node", "perl", "jq", "curl", "wget", "sqlite3", "gcc", "make")
        absent = [f"{each} " for each in tools if not shutil.which(each)]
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
    if part == "blind":
        for fault, sentences in GRADERS.items():
            yield from ((fault, each.replace("@", subject)) for each in sentences for subject in SUBJECTS)


def pairs(keys: list[object]) -> int:
    return sum(count * (count - 1) // 2 for count in Counter(keys).values())


Batch = list[tuple[str, str]]


def by_cause(wordings: list[str]) -> list[str]:
    return list(map(causes.group(Counter(wordings)).__getitem__, wordings))


def by_library(wordings: list[str], distance: float = DISTANCE) -> list[str]:
    """A baseline: TF-IDF, and agglomerative clustering."""
    distinct = sorted(set(wordings))
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit_transform(distinct).toarray()
    model = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=distance)
    labels = model.fit_predict(vectors)
    return [str(labels[distinct.index(each)]) for each in wordings]


def score(batches: list[Batch], method: Callable[[list[str]], list[str]]) -> tuple[float, float, float]:
    """Precision and recall over pairs, and the mean number of groups."""
    total = Counter[str]()
    for batch in batches:
        groups = method([wording.general(wording.gist(message)) for _, message in batch])
        labels = [fault for fault, _ in batch]
        right = pairs([*zip(labels, groups, strict=True)])
        total.update(right=right, joined=pairs([*groups]), alike=pairs([*labels]), groups=len(set(groups)))
    return total["right"] / total["joined"], total["right"] / total["alike"], total["groups"] / len(batches)


def report(title: str, batches: list[Batch]) -> None:
    for name, method in (
        ("exact signature", lambda wordings: list(map(signature.pattern_id, wordings))),
        ("scikit-learn", by_library),
        ("by cause", by_cause),
    ):
        precision, recall, groups = score(batches, method)
        print(f"{title}, {name}: precision {precision:.3f}, recall {recall:.3f}, {groups:.1f} groups")


def jobs(found: Batch, draw: random.Random) -> list[Batch]:
    of = {fault: [each for each in found if each[0] == fault] for fault, _ in sorted(found)}
    many = [fault for fault in of if len(of[fault]) >= 6]
    return [
        [each for fault in draw.sample(many, 3) for each in draw.sample(of[fault], 6)] for _ in range(200)
    ]


def evaluate(found: Batch) -> None:
    draw = random.Random(0)
    report(f"All {len(found)} failures of {len(dict(found))} faults", [found])
    if sentences := [each for each in found if each[0] in GRADERS]:
        report(f"The {len(sentences)} sentences of graders", [sentences])
    report("200 draws of 18 failures of 3 faults", jobs(found, draw))
    words = ["".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(5000)]
    many = [f"{draw.choice(found)[1].strip()} {' '.join(draw.sample(words, 4))}" for _ in range(10_000)]
    started = time.process_time()
    causes.commonest(dict(zip(map(str, range(10_000)), many, strict=True)))
    print(f"10,000 different messages: {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    if sys.argv[1:] not in (["tuning"], ["test"], ["blind"]):
        sys.exit(__doc__)
    evaluate(list(failures(sys.argv[1])))
