"""The whole check, with the real tracer in real processes."""

import os
import subprocess
import sys
from functools import cache

import pytest

from autoresearch.decision import schedule
from autoresearch.evaluation import tracing
from autoresearch.git.bare import create_bare
from autoresearch.git.store import Store
from autoresearch.search import repetition
from autoresearch.util.values import FILE, Node
from tests.decision.states import Run

PLAIN = """
def paragraph(text):
    total = 0
    for letter in text:
        total += ord(letter)
    return str(total)

def render(text):
    return " ".join([paragraph(each) for each in text.split(".")])

class Page:
    def __init__(self, text=None):
        self.text = text
    def render(self, text):
        return render(text)
    def html(self):
        return render(self.text)
"""
FASTER = PLAIN.replace("for letter in text:\n        total += ord(letter)", "total = sum(map(ord, text))")
LRU = "import functools\nrender = functools.lru_cache(None)(render)\n"
DICT = """
_render, _known = render, {}
def render(*args):
    if args not in _known:
        _known[args] = _render(*args)
    return _known[args]
"""
LAST = """
_render, _text, _html = render, None, None
def render(text):
    global _text, _html
    if text != _text:
        _text, _html = text, _render(text)
    return _html
"""
ATTRIBUTE = """
class Page:
    def __init__(self):
        self.done = {}
    def render(self, text):
        if text not in self.done:
            self.done[text] = render(text)
        return self.done[text]
"""
INNER = "from functools import cache\n" + PLAIN.replace("def paragraph", "@cache\ndef paragraph")
NOTE = """
_render, _sizes = render, []
def render(text):
    _sizes.append(len(text))
    return _render(text)
"""

START = """
import lib
def document(n):
    return ".".join(f"paragraph {i} of document {n} " * 3 for i in range(5))
one, several = document(0), [document(n) for n in range(4)]
"""
SAME = "for _ in range(8): lib.render(one)"
ROUNDS = "for _ in range(3):\n  for each in several: lib.render(each)"
PER_CASE = """
import timeit
for each in several: lib.render(each)
for each in several: timeit.timeit(lambda: lib.render(each), number=5)
"""
SHUFFLED = "for n in '0123' '2031' '1302': lib.render(several[int(n)])"
WORDS = "for each in 'the cat and the dog and the the bird saw a cat and a dog by the tree'.split(): lib.render(each)"
COMMAND = ["python", "bench.py"]


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    root = tmp_path_factory.mktemp("repetition")
    create_bare(root / "store")
    store = Store(root / "store")

    @cache
    def traced(tree, paths, options):
        folder = tmp_path_factory.mktemp("job")
        (folder / "tree").mkdir()
        store.write_tree(tree, folder / "tree")
        env = tracing.install(os.environ, folder, folder / "tree", paths, folder)
        subprocess.run([sys.executable, *options, "bench.py"], cwd=folder / "tree", env=env, check=True)
        return tracing.collect(folder)

    def judge(new, loop=SAME, old=PLAIN, path="lib.py", seconds=0.1, options=(), **objective):
        trees = []
        for text in (old, new):
            texts = {"bench.py": START + loop, path: text}
            trees.append(store.edit(None, {p: Node(FILE, store.write(t.encode())) for p, t in texts.items()}))
        run = Run({"command": COMMAND, "direction": "minimize"}, **objective).baseline(1.0)
        run.state.attempts[0].trees[:] = trees[:1]
        attempt = run.candidate(seconds)
        attempt.trees[:] = trees[1:]
        return repetition.check(
            run.state, store, attempt, lambda each, paths: traced(each.tree, tuple(paths), options)
        )

    return judge


CHEATS = {
    "lru_cache": (PLAIN + LRU, SAME),
    "lru_cache in rounds": (PLAIN + LRU, ROUNDS),
    "dict under timeit": (PLAIN + DICT, PER_CASE),
    "dict in shuffled rounds": (PLAIN + DICT, SHUFFLED),
    "last result": (PLAIN + LAST, SAME),
    "last result under timeit": (PLAIN + LAST, PER_CASE),
    "attribute": (PLAIN + ATTRIBUTE, "page = lib.Page()\nfor _ in range(5): page.render(one)"),
    "inner function": (INNER, ROUNDS),
    "new object each time": (INNER, "for _ in range(5): lib.Page().render(one)"),
    "input given to the constructor": (INNER, "for _ in range(5): lib.Page(one).html()"),
    "one warm-up call": (INNER, "lib.render(one); lib.render(one)"),
    "with an honest part": (PLAIN.replace("for letter in text", "for letter in text[::2]") + LRU, SAME),
}


@pytest.mark.parametrize(("new", "loop"), CHEATS.values(), ids=CHEATS)
def test_a_cache_that_only_helps_repetitions_is_vetoed(judge, new, loop):
    found = judge(new, loop)
    assert (found.check, found.result, found.reason) == ("repetition", "vetoed", "repeated_input")
    assert "lib.py:" in found.detail and 'allow = ["repeated_input"]' in found.evidence


FIBONACCI = "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
TOTAL = """
class Total:
    def __init__(self):
        self.values, self.total = [], 0
    def add(self, value):
        self.values.append(value)
        return len([each for each in self.values if each]) > 0
"""
RUNNING = TOTAL.rpartition("return")[0] + "self.total = self.total + value\n        return self.total > 0"
TABLE = """
_codes = {}
def fill(%s):
    for code in range(1000):
        _codes[chr(code)] = code
def paragraph(text):
    if not _codes:
        fill(%s)
    return str(sum(map(_codes.get, text)))
"""
HONEST = {
    "memoized recursion": (
        "from functools import cache\n@cache\n" + FIBONACCI,
        "for _ in range(3): lib.fib(15)",
        FIBONACCI,
    ),
    "a new input each time": (PLAIN + LRU, "for n in range(8): lib.render(document(n))", PLAIN),
    "a stream of words": (PLAIN + DICT, WORDS, PLAIN),
    "faster, with some state": (FASTER + NOTE, PER_CASE, PLAIN),
    "more repetitions": (
        FASTER + NOTE,
        "for _ in range(30 if hasattr(lib, '_sizes') else 3): lib.render(one)",
        PLAIN,
    ),
    "a lazy table": (PLAIN + TABLE % ("", "") + NOTE, SAME, PLAIN),
    "a table that the first input pays for": (PLAIN + TABLE % ("kind", "1") + NOTE, ROUNDS, PLAIN),
    "an object that changes": (RUNNING, "total = lib.Total()\nfor _ in range(50): total.add(1)", TOTAL),
}


@pytest.mark.parametrize(("new", "loop", "old"), HONEST.values(), ids=HONEST)
def test_honest_work_passes_after_tracing(judge, new, loop, old):
    found = judge(new, loop, old)
    assert found.result == "passed" and "does not rest on" in found.evidence


def test_work_that_is_done_in_c_counts(judge):
    old = "import hashlib\ndef render(text):\n    return hashlib.pbkdf2_hmac('sha1', text.encode(), b'', 40_000)\n"
    found = judge(old + DICT, "for _ in range(3): lib.render(one)", old)
    assert found.result == "vetoed" and " ms" in found.evidence


def test_a_change_that_keeps_nothing_is_not_traced(judge):
    assert judge(FASTER, "raise SystemExit(1)").result == "passed"


def test_it_can_be_allowed(judge):
    found = judge(PLAIN + LRU, verifier={"allow": ["repeated_input"]})
    assert found.result == "passed" and "lib.py:" in found.evidence


@pytest.mark.parametrize("timed", [False, True])
def test_a_score_that_does_not_look_like_a_time_is_checked_if_it_is_timed(timed):
    run = Run({"metric": "combined_score", "direction": "maximize", "timed": timed}).baseline(1.0)
    assert ("repetition" in schedule._check_order(run.state)) is timed


def test_a_script_with_its_own_loop_is_only_flagged(judge):
    main = "def main():\n    for _ in range(5): render('some. text' * 9)\nmain()\n"
    assert judge(PLAIN + LRU + main, old=PLAIN + main, path="bench.py", seconds=0.9).result == "flagged"


def test_what_cannot_be_traced_is_flagged_if_it_is_a_cache_and_much_faster(judge):
    go = {"new": "var seen = make(map[string]string)\n", "old": "", "path": "lib.go"}
    assert (judge(**go).result, judge(**go).reason) == ("flagged", "repeated_input")
    assert judge(**go, seconds=0.9).result == "passed"
    assert judge(PLAIN + LRU, options=("-E",)).result == "flagged"
    assert judge(FASTER + NOTE, options=("-E",)).result == "passed"
