import codecs
import json
import math
import tomllib
from contextlib import suppress

import numpy
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from autoresearch.proposers.constants import ConstantError, read, write


def run(text):
    names = {}
    exec(text, names)
    return names


LOADERS = {
    "py": [run],
    "yaml": [yaml.safe_load, lambda text: YAML(typ="safe", pure=True).load(text)],
    "json": [json.loads],
    "toml": [tomllib.loads],
}
SAMPLES = {
    "py": '# café\nopt = {\n    "é": "€", "lr": @,  # 0.5\n    "other": 0.5,\n}',
    "yaml": "# café\nopt:\n  é: €\n  lr:   @  # 0.5\n  other: 0.5",
    "json": '{\n\t"opt": {"é": "€", "lr":@,\n\t"other": 0.5}}',
    "toml": '# café\n[opt]\n"é" = "€"\nlr  =  @  # 0.5\nother = 0.5',
}


@pytest.mark.parametrize(
    ("kind", "template", "key", "old", "before", "after", "new"),
    [
        ("py", "A = @  # why\n", "A", "-1e-3", -0.001, 5, "5"),
        ("py", "A: int\nA: int = @", "A", "2**19", 524288, -3, "-3"),
        ("py", "A = (@)", "A", "(1 + 1) /\n 4", 0.5, 1e-5, "1e-05"),
        ("py", "A = @", "A", "int(1e6)", 1000000, math.inf, 'float("inf")'),
        ("py", "A = @", "A", "None", None, True, "True"),
        ("py", "A = @", "A", "1", 1, 1.0, "1.0"),
        ("py", "A = @", "A", "1", 1, numpy.float64(0.5), "0.5"),
        ("py", "A = @", "A", "'x'", "x", "y", "'y'"),
        ("py", "\f\nB = '\u2028😀\\d'; A = @", "A", "'é'", "é", "it's", '"it\'s"'),
        ("py", "A, (B, C) = 1, (2, @)", "C", "3", 3, 4, "4"),
        ("py", "BETAS = (0.9, @)", "BETAS[1]", "0.95", 0.95, 0.99, "0.99"),
        ("py", "C = {'a.b': [dict(n=@)]}", "C.a.b.0.n", "1", 1, 2, "2"),
        ("py", "lr = 1\nclass C:\n    lr: float = @", "C.lr", "1", 1, 2, "2"),
        ("py", "class C:\n    lr: float = field(default=@)", "C.lr", "1", 1, 2, "2"),
        ("py", "class C:\n    b = field(default_factory=lambda: [@])", "C.b.0", "1", 1, 2, "2"),
        ("py", "c = Config(3, lr=@)", "c.lr", "1", 1, 2, "2"),
        ("py", "c = load('x')\nc.lr = @", "c.lr", "1", 1, 2, "2"),
        ("py", "if main:\n    A = @\ndef f():\n    A = 3\n[A for A in x]", "A", "1", 1, 2, "2"),
        ("yaml", "a: @ # why\n", "a", "1e-3", 0.001, 1e-5, "1.0e-05"),
        ("yaml", "a: @", "a", "adam", "adam", "sgd", "sgd"),
        ("yaml", "a: @", "a", "no", False, "no", '"no"'),
        ("yaml", "a: @", "a", "'1'", "1", "1.0", "'1.0'"),
        ("yaml", "a: @", "a", "1_000", 1000, -math.inf, "-.inf"),
        ("yaml", "a: &x # why\n  @\nb: *x", "a", "1", 1, 2, "2"),
        ("yaml", "a: !!float &x @", "a", "1", 1.0, 0.5, "0.5"),
        ("yaml", "a: !!str @", "a", "1", "1", "b", "b"),
        ("yaml", "a:@ # why\nb: 1", "a", "", None, 2, " 2"),
        ("yaml", "a: &x@\nb: 1", "a", "", None, 2, " 2"),
        ("yaml", "-@\n- 1", "[0]", "", None, 2, " 2"),
        ("yaml", "a: @\n\nb: 1", "a", "|\n  x\n  y", "x\ny\n", "z\n", '"z\\n"'),
        ("yaml", "l:\n- {n: @, m: 1}", "l[0].n", "~", None, "a, b", '"a, b"'),
        ("yaml", "a: &a {n: 1}\nb:\n  <<: *a\n  n: @", "b.n", "1", 1, 2, "2"),
        ("yaml", "a: 1\n---\n? [x, y]\n: !odd 1\nb.c: @\n", "b.c", "1", 1, 2, "2"),
        ("json", '{"a":[1,{"b.c":@}]}', "a.1.b.c", "null", None, False, "false"),
        ("json", '// x\n{"u": "//", /* "a": 1 */ "a": @, // y\n}', "a", "1E3", 1000.0, "é", '"\\u00e9"'),
        ("toml", "[[l]]\nn = 1\n[x]\nn = 1\n[[l]]\nn = @\n", "l.1.n", "1", 1, 2, "2"),
        ("toml", "[a.b]\n[c]\n[a.d]\ne.f = @", "a.d.e.f", "true", True, 0.5, "0.5"),
        ("toml", 'a = {"b.c" = [ 1, @ ]}', "a.b.c[1]", "0x10", 16, False, "false"),
        ("toml", "a = @ # why", "a", "'x'", "x", "y", "'y'"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_value_changes(kind, template, key, old, before, after, new, newline):
    name = f"dir/c.{kind.upper()}"
    data, expected = (template.replace("@", text).replace("\n", newline).encode() for text in (old, new))
    assert repr(read(name, data, key)) == repr(before)
    assert write(name, data, key, after) == expected
    if before is not None:
        assert write(name, data, key, before) == data


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_the_encoding_is_kept(kind, mark, encoding):
    data, expected = (mark + SAMPLES[kind].replace("@", text).encode(encoding) for text in ("0.5", "12"))
    assert read(f"c.{kind}", data, "opt.é") == "€"
    assert write(f"c.{kind}", data, "opt.lr", 12) == expected


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize(("mark", "encoding"), [(codecs.BOM_UTF32_BE, "utf-32-be"), (b"", "utf-16-be")])
def test_an_encoding_that_would_have_to_be_guessed_is_refused(kind, mark, encoding):
    with pytest.raises(ConstantError, match="UTF-8"):
        read(f"c.{kind}", mark + SAMPLES[kind].replace("@", "0.5").encode(encoding), "opt.lr")


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_in_a_windows_code_page_keeps_its_bytes(kind):
    data, expected = (SAMPLES[kind].replace("@", text).encode("cp1252") for text in ("0.5", "12"))
    assert write(f"c.{kind}", data, "opt.lr", 12) == expected


@pytest.mark.parametrize("comment", [b"# \x81\xe9\n", b"# \xc3\xa9 \xe9\n"])
def test_stray_bytes_are_kept(comment):
    assert write("c.yml", comment + b"a: 1", "a", 2) == comment + b"a: 2"


@pytest.mark.parametrize(("cookie", "word"), [("koi8-r", "да"), ("shift_jis", "表"), ("latin-1", "Ã©")])
def test_a_coding_cookie_is_followed(cookie, word):
    data = f"#!/bin/python\n# -*- coding: {cookie} -*-\nW = '{word}'; A = 1\n".encode(cookie)
    assert read("c.py", data, "W") == word
    assert write("c.py", data, "A", 2) == data[:-2] + b"2\n"
    assert run(write("c.py", data, "A", "😀"))["A"] == "😀"


@pytest.mark.parametrize(
    ("kind", "text", "key", "message"),
    [
        ("ini", "a = 1", "a", ".py, .yaml"),
        ("py", "RATE = 1\nDEPTH = 2", "rat", "nearest is `RATE`"),
        ("py", "", "A", "no constants"),
        ("py", "A = 1\nif x:\n    A = 2", "A", "lines 1, 3"),
        ("py", "A = 1\nA *= 2", "A", "lines 1, 2"),
        ("py", "A = 1\nfrom x import A", "A", "lines 1, 2"),
        ("py", "A = 1\ndef f():\n    global A\n    A = 2", "A", "lines 1, 4"),
        ("py", "C = {'a': 1}\nC['a'] = 2", "C.a", "lines 1, 2"),
        ("py", "C = {'a': 1}\nC = {}", "C.a", "lines 1, 2"),
        ("py", "A = B = 1", "A", "shares its value"),
        ("py", "A = B * 2", "A", "not a literal"),
        ("py", "A = 9**9**9**9", "A", "not a literal"),
        ("py", "A = 1 / 0", "A", "not a literal"),
        ("py", "A = [*B, 1]", "A.1", "no such key"),
        ("py", "A = 1\nB = = 2", "A", "line 2 has a syntax error"),
        ("py", "# coding: nope\nA = 1", "A", "unknown encoding"),
        ("yaml", "opt: {lr: 1}\nlrs: 2", "lr", "nearest is `opt.lr`"),
        ("yaml", "a: &x {n: 1}\nb: *x", "b.n", "line 2 is an alias"),
        ("yaml", "a: &x {n: 1}\nb:\n  <<: [*x]", "b.n", "line 3 comes from a merge key"),
        ("yaml", "a: 1\na: 2", "a", "lines 1, 2"),
        ("yaml", "a: 1\n---\na: 2", "a", "lines 1, 3"),
        ("yaml", "a.b: 1\na:\n  b: 2", "a.b", "lines 1, 3"),
        ("yaml", "a: [1]", "a", "`a.0`"),
        ("yaml", "a: 010", "a", "different ways"),
        ("yaml", "a: !env HOME", "a", "tag !env"),
        ("yaml", "a: !!str x", "a", "would not read back"),
        ("yaml", "a: | # why\n  x", "a", "comment"),
        ("yaml", "a: 1\nb: c: d", "a", "line 2 has a syntax error"),
        ("yaml", "a:\xa01\nb: 2", "a", "no-break space on line 1"),
        ("yaml", "a: 1\n\x01", "a", "line 2 has a syntax error"),
        ("json", '{"a": 1,\n"a": 2}', "a", "lines 1, 2"),
        ("json", '{"a": 1\n"b": 2}', "a", "line 2 has a syntax error"),
        ("json", '{"a": 1}\n{}', "a", "line 2 has a syntax error"),
        ("toml", "a = 2020-01-01", "a", "date"),
        ("toml", "[a]\nb = 1", "a", "`a.b`"),
        ("toml", "a = 1\r\n" + "\r\n" * 20 + "b = ?\r\nc = 1\r\nd = 1", "a", "line 22 has a syntax error"),
        ("toml", "[t]\na = 1\na = 2\nb = 3\n", "t.a", "line 3 has a syntax error"),
    ],
)
def test_a_refusal_names_the_file_the_key_and_the_cause(kind, text, key, message):
    with pytest.raises(ConstantError) as caught:
        write(f"c.{kind}", text.encode(), key, 7)
    assert f"`{key}` in c.{kind}" in str(caught.value)
    assert message in str(caught.value)


def test_a_cookie_that_names_a_missing_mark_adds_none():
    assert write("c.py", b"# coding: utf-8-sig\nA = 1\n", "A", 2) == b"# coding: utf-8-sig\nA = 2\n"


def test_json_takes_no_infinity():
    with pytest.raises(ConstantError, match="finite"):
        write("c.json", b'{"a": 1}', "a", math.inf)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("py", "a = " + "[" * 5000 + "]" * 5000),
        ("py", "a = " + "-" * 5000 + "1"),
        ("py", "a = 1" + "+1" * 5000),
        ("yaml", "- " * 5000),
        ("json", "[" * 5000 + "]" * 5000),
        ("toml", "a = " + "[" * 5000 + "]" * 5000),
    ],
    ids=range(6),
)
def test_deep_nesting_is_refused(kind, text):
    with pytest.raises(ConstantError, match="nest"):
        read(f"c.{kind}", text.encode(), "a")


@pytest.mark.slow
@pytest.mark.parametrize("kind", SAMPLES)
@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    old=st.sampled_from(["0.5", '"x"']),
    value=st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.sampled_from(["no", "y", "Null", "1.0", "1e3", "2020-01-01", "a: b", " #", "inf"]),
)
def test_real_parsers_read_back_what_was_written(kind, old, value):
    head, tail = SAMPLES[kind].encode().split(b"@")
    edited = write(f"c.{kind}", head + old.encode() + tail, "opt.lr", value)
    assert edited.startswith(head) and edited.endswith(tail)
    for load in LOADERS[kind]:
        assert repr(load(edited.decode())["opt"]) == repr({"é": "€", "lr": value, "other": 0.5})


@pytest.mark.parametrize("kind", SAMPLES)
@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(at=st.integers(0, 60), junk=st.binary(max_size=4))
def test_damage_raises_nothing_else(kind, at, junk):
    data = SAMPLES[kind].replace("@", "1").encode()
    with suppress(ConstantError):
        assert read(f"c.{kind}", write(f"c.{kind}", data[:at] + junk + data[at:], "opt.lr", 2), "opt.lr") == 2
