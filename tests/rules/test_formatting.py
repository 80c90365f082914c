import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoresearch.rules.formatting import knows, normalized

NEWER = "type Pair[T] = tuple[T, T]\nlazy import json\n"
SCRIPT = '# /// script\n# dependencies = ["numpy=={}"]\n# ///\nx = 1\n'

SAME = [
    ("py", "x=f(1,2)", "# why\nx = f(\n    1,  # one\n    2,\n)\n\n"),
    ("py", "if a:\n\tb = 'c'\n", 'if (a):\n  b = "c"\n'),
    ("py", 'x = """a\nb"""\n', 'x = """a\r\nb"""\r\n'),
    ("py", "x = 'é'", b"# coding: latin-1\nx = '\xe9'"),
    ("py", "x = '\\d'", b"\xef\xbb\xbfx = '\\d'"),
    ("py", "#!/bin/python\nx = 1", "#!/bin/python\n# why\nx=1"),
    ("py", "# cython: cdivision=True\nx = 1", "# why\n# cython: cdivision=True\n\nx=1  # type: ignore"),
    ("py", SCRIPT.format(1), SCRIPT.format(1) + "# why\n"),
    ("py", NEWER + "if a:\n  b(f'{c}',1)", NEWER + "# why\r\nif a :\r\n\r\n    b(f'{c}',\n 1)  # so\n"),
    ("pyi", "def f(a:int)->int:...", "def f(a: int) -> int:\n    ...\n"),
    ("json", '{"a":[1,2],"b":"\\u00e9"}', '// why\r\n{ "a": [1, 2, /* so */ ],\n "b": "é", }'),
    ("yaml", "a: [1, {b: c}]", "---\n# why\na:\r\n    - 1  # one\r\n\r\n    - b: 'c'\r\n"),
    ("yaml", "a: '1'", 'a: "1"'),
    ("yaml", "a: 1\n---\nb: !Ref c\n", "a:   1\n--- # next\nb:   !Ref   c\n"),
    ("yml", "a: &x {b: 1}\nc: {<<: *x}", "a: &x\n  b: 1\nc:\n  <<: *x\n"),
    ("yml", "a: ${{ b }}", "a:   ${{ b }}  # why"),
    ("toml", "a={b=[1,2],c='d'}", '# why\r\n[a]\r\nb = [\n  1,\n  2,\n]\nc = "d"  # so\n'),
    ("ini", "[a]\nb=1\nc=2", "; why\r\n[a]\r\n\r\nb = 1  \r\n# so\r\nc = 2\r\n"),
    ("cfg", "[a]\nb=\n  c\n  d", "[a]\nb =\n\tc\n\t# why\n\td\n\n"),
]

DIFFERENT = [
    ("py", ["x = 1", "x = 1.0", "x = True", "x = '1'", "x = b'1'", "x = (1,)", "x = -0.0", "x = 0.0"]),
    ("py", ["'''a'''", "'''b'''", "'''a '''", ""]),
    ("py", ["if a:\n b\n c", "if a:\n b\nc", "f'{x=}'", "f'{x = }'", "{1: 0, 2: 0}", "{2: 0, 1: 0}"]),
    ("py", ["x", "#!/bin/python\nx", "#!/bin/python -O\nx", "#!/bin/python\r\nx"]),
    (
        "py",
        ["x", "# cython: cdivision=True\nx", "# cython: cdivision=False\nx", "x\n# cython: cdivision=True"],
    ),
    ("py", ["x = 1", SCRIPT.format(1), SCRIPT.format(2), "x = 1  # type: int", "#pythran export f()\nx = 1"]),
    ("py", [b"# coding: latin-1\n'\xc3\xa9'", b"'\xc3\xa9'"]),
    (
        "py",
        [NEWER + each for each in ("if a:\n b\n c", "if a:\n b\nc", "'# a'", "'# b'", "f'{x=}'", "f'{x =}'")],
    ),
    (
        "json",
        ["1", "1.0", "1.00", "true", '"1"', "[1]", "null", "NaN", '"NaN"', "[]", "{}", b"\xef\xbb\xbf1"],
    ),
    ("json", ['{"a":1,"b":2}', '{"b":2,"a":1}', '{"a":0,"a":1,"b":2}', '[["a",1],["b",2]]']),
    ("json", ['"a//b"', '"a//c"', '"/*a*/"', '""', '",]"', '"]"', '"\\"//a"', '"\\"//b"', '"a b"', '"a  b"']),
    (
        "yaml",
        [f"a: {each}" for each in ("1", "1.0", "true", "'1'", "'true'", "no", "'no'", "", "''", "!!str 1")],
    ),
    (
        "yaml",
        [
            f"a: {each}"
            for each in ("010", "10", "1e3", "'1e3'", "!b c", "!d c", "c", "c#d", "${A}", "'${A}'")
        ],
    ),
    ("yaml", ["a: 1\nb: 2", "b: 2\na: 1", "a: 1\n---\nb: 2", "%YAML 1.1\n---\na: 1\nb: 2"]),
    ("yaml", ["a: |\n b\n c\n", "a: >\n b\n c\n", "a: |-\n b\n c\n", "a: |\n b\n # d\n c\n"]),
    ("yaml", ["[&a [1], &b [2], *a]", "[&a [1], &b [2], *b]", "[&a [1], &b [2], [1]]", "<<: {}", "'<<': {}"]),
    ("yaml", ["a: 1", "# @package _global_\na: 1", "#cloud-config\na: 1"]),
    ("toml", [f"a = {each}" for each in ("1", "1.0", "true", "'1'", "'1.0'", "[1]", "'#b'", "'#c'")]),
    ("toml", ["a=1\nb=2", "b=2\na=1", "a=07:00:00.1234567", "a=07:00:00.1234568", "[a]", "[[a]]"]),
    (
        "ini",
        [f"[s]\n{each}" for each in ("a=1", "A=1", "a=1.0", 'a="1"', "a=1 ; b", "a=1 ; c", "a=", "a", "a:1")],
    ),
    (
        "ini",
        [
            f"[s]\n{each}"
            for each in ("a=1\nb=2", "b=2\na=1", "a=1\n b=2", "a=1\n\n b=2", " a=1\n b=2", " a=1\n  b=2")
        ],
    ),
]

UNREADABLE = [
    ("txt", "a"),
    ("py", "f("),
    ("py", "if a:\nb"),
    ("py", "x = 1\0"),
    ("py", b"x = '\xe9'"),
    ("py", "# coding: unheard-of\nx = 1"),
    ("json", ""),
    ("json", "[,]"),
    ("json", "[1,,]"),
    ("json", "1/**/2"),
    ("json", "1 /* a"),
    ("json", b'"\xe9"'),
    ("yaml", "a: ["),
    ("yaml", "a: {{ b | indent(2) }}"),
    ("toml", "a = 1\na = 2"),
    ("cfg", "A=1"),
    ("ini", '[s]\na = "b\n; c\n"'),
    ("ini", "[s]\na = b \\\n# c\n"),
]

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(100))
AWKWARD = [
    ("py", "(" * 100_000),
    ("py", "-" * 100_000 + "1"),
    ("py", "1+" * 100_000 + "1"),
    ("py", "x = 1\n" * 1_000_000),
    ("py", NEWER + "x = " + "\\'" * 200_000),
    ("json", "[" * 500_000),
    ("json", '"\\' * 300_000),
    ("json", "/* " * 300_000),
    ("yaml", ALIASES),
    ("yaml", "[" * 60_000),
    ("yaml", "&a [*a]"),
    ("toml", "a." * 100_000 + "a = 1"),
    ("toml", "a = " + "[" * 100_000),
    ("ini", "[" * 200_000),
]


def read(suffix, content):
    return normalized(f"folder/file.{suffix}", content if isinstance(content, bytes) else content.encode())


def test_which_files_it_knows():
    assert all(
        map(knows, ["a.py", "a.pyi", "b/A.JSON", "a.jsonc", "a.yml", "a.toml", "setup.cfg", "tox.ini"])
    )
    assert not any(map(knows, ["py", "a.pyx", "a.py/b", "Makefile", "a.jsonl", ""]))


@pytest.mark.parametrize(("suffix", "one", "other"), SAME)
def test_layout_and_comments_do_not_count(suffix, one, other):
    assert read(suffix, one) == read(suffix, other) is not None


@pytest.mark.parametrize(("suffix", "contents"), DIFFERENT)
def test_what_could_behave_differently_stays_apart(suffix, contents):
    seen = {None: "unreadable"}
    for content in contents:
        assert seen.setdefault(read(suffix, content), content) == content


@pytest.mark.parametrize("prefix", ["f", "t", "rf"])
@pytest.mark.parametrize("keys", [("a", " a"), ("a#b", "a#c")])
def test_nested_quotes_of_a_newer_python_hide_no_change(prefix, keys):
    one, other = (read("py", NEWER + f'x = {prefix}"{{d["{key}"]}}"\n') for key in keys)
    assert one is None or one != other


@pytest.mark.parametrize(("suffix", "content"), UNREADABLE)
def test_what_cannot_be_read_has_no_normal_form(suffix, content):
    assert read(suffix, content) is None


@pytest.mark.parametrize(("suffix", "content"), AWKWARD, ids=range(len(AWKWARD)))
@pytest.mark.slow
def test_awkward_files_take_little_time_and_room(suffix, content):
    start = time.process_time()
    assert len(read(suffix, content) or "") < 1_000_000
    assert time.process_time() - start < 10


@given(
    st.sampled_from(["py", "json", "yaml", "toml", "ini"]),
    st.binary(max_size=40) | st.text("a1 \n\r\t#:=-,[]{}\"'\\/*&!%|\0é", max_size=40),
)
def test_it_never_raises(suffix, content):
    assert (read(suffix, content) or "").isascii()
