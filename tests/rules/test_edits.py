"""An edit is recognised in another layout and among other changes, and a different one is not."""

import pytest

from autoresearch.rules import edits

PY = "X = 1\n\ndef f(a):\n    b = g(a, 'x')\n    return b\n\ndef h(a):\n    b = g(a, 'x')\n    return b\n"
FAST = PY.replace("g(a, 'x')", "quick(a, 'x')", 1)
C = "int f(int a) {\n  check(a);\n  return g(a, 1);\n}\n"
LOOP = "def f(a):\n    for x in a:\n        n = len(a)\n        g(x, n)\n"
HOISTED = "def f(a):\n    n = len(a)\n    for x in a:\n        g(x, n)\n"
UNCHECKED = C.replace("  check(a);\n", "")
CACHED = PY.replace("def f", "@cache\ndef f")


@pytest.mark.parametrize(
    ("path", "old", "new", "parent", "candidate", "same"),
    [
        ("a.py", PY, FAST, PY, FAST, True),
        ("a.py", PY, FAST, PY, PY.replace("g(a, 'x')", 'quick(  # now\n  (a),\n  "x",\n)', 1), True),
        ("a.py", PY, FAST, PY.replace("n b", "n -b"), FAST.replace("n b", "n -b") + "Y = 2\n", True),
        ("a.py", PY, FAST, FAST, FAST + "Y = 2\n", False),
        ("a.py", PY, FAST, PY, "quick(a, 'x')".join(PY.rsplit("g(a, 'x')", 1)), False),
        ("a.py", PY, CACHED, PY, CACHED + "Y = 2\n", True),
        ("a.py", PY, CACHED, PY, PY.replace("def h", "@cache\ndef h"), False),
        ("a.py", "X = 1\n", "X = 2\n", "X = 5\n", "X = 2\n", True),
        ("a.py", "X = 1\n", "X = 2\n", "X = 1\n", "X = 20\n", False),
        ("a.py", LOOP, HOISTED, "Y = 1\n" + LOOP, "Y = 1\n" + HOISTED, True),
        (
            "a.c",
            C,
            C.replace("1)", "2)"),
            C,
            "int f(int a)\n{\n\tcheck(a);\n\treturn g(a,\n2); // x\n}\n",
            True,
        ),
        ("a.c", C, UNCHECKED, "int y;\n" + C, "int y;\n" + UNCHECKED, True),
        ("a.c", C, UNCHECKED, C, C.replace("check(a)", "check_quickly(a)"), False),
        ("a.json", '{"a": 1, "b": 1}', '{"a": 2, "b": 1}', '{"a": 1, "b": 7}', '{"b":7,\n"a":2}', True),
        (
            "a.toml",
            "[a]\nn=1\n[b]\nn=1",
            "[a]\nn=2\n[b]\nn=1",
            "[a]\nn=1\n[b]\nn=1",
            "[a]\nn=1\n[b]\nn=2",
            False,
        ),
        ("a.yaml", "a:\n n: 1\n", "a:\n n: 2\n", "b: 1\na:\n n: 1\n", "b: 1\r\na:\r\n    n: 2 # x\r\n", True),
        ("a.md", "Be brief.\n", "Be brief.\nGuess.\n", "Be kind.\n", "Guess.\n\nBe kind.\n", True),
    ],
)
def test_an_edit_is_recognised(path, old, new, parent, candidate, same):
    edit = edits.between({path: (edits.lines(path, old), edits.lines(path, new))})
    assert (
        edits.brings(edit, lambda _: edits.lines(path, parent), lambda _: edits.lines(path, candidate))
        is same
    )


def test_a_comment_is_no_edit():
    assert not edits.between({"a.py": (edits.lines("a.py", PY), edits.lines("a.py", "# Hello\n" + PY))})
