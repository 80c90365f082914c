import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoresearch.datasets.cases import Case, read, split
from autoresearch.datasets.rows import SUFFIXES
from autoresearch.errors import InputError

IDS = [f"café-{number}" for number in range(40)]
FRACTIONS = {"holdout": 0.3, "sealed": 0.2}
CSV = "id,text\n" + "".join(f'{id},"one, ""two""\nthree"\n' for id in IDS)
JSONL = "".join(json.dumps({"text": "a\u2028b", "ID": id}, ensure_ascii=False) + "\n" for id in IDS)


def sides(content, name, fractions=FRACTIONS, id_key=None):
    data = content if isinstance(content, bytes) else content.encode()
    parts = split(data, name, fractions, id_key)
    return {side: sorted(case.id for case in read(part, name, id_key)) for side, part in parts.items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", CSV.encode("utf-16")),
        ("a.csv", ("\ufeff" + CSV).encode("utf-16-be")),
        ("a.csv", CSV.rstrip() + "\n\n,\n"),
        ("a.csv", "My cases\n\n# exported\n" + CSV),
        ("a.csv", "sep=;\ntext;Id\n" + "".join(f"1,5; {id}\n" for id in reversed(IDS))),
        ("a.csv", "id\n" + "\n".join(IDS)),
        ("a.tsv", "text\tid\n" + "".join(f'"Go" he said\t{id}\n' for id in IDS)),
        ("a.jsonl", JSONL),
        ("a.json", JSONL),
        ("a.jsonl", json.dumps([{"id": id} for id in IDS])),
        ("a.json", json.dumps([{"id": id, "n": 1} for id in IDS], indent=2) + "\n"),
        ("a.json", json.dumps({id: {"n": 1} for id in IDS}).encode("utf-16")),
        ("a.json", json.dumps(dict.fromkeys(IDS, 7), indent=1)),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_case_has_one_side_in_any_format(name, content):
    assert sides(content, name) == sides("\n".join(IDS), "a.txt")


def test_sides_never_change_between_releases():
    assert sides("\n".join("012345678"), "a.txt", {"holdout": 0.3})["holdout"] == ["4", "8"]


def test_rows_keep_their_bytes():
    data = CSV.replace("\n", "\r\n").encode().replace(b"three", b"not UTF-8: \xe9")
    parts = split(data, "a.csv", FRACTIONS, None).values()
    assert all(part.startswith(b"id,text\r\n") for part in parts)
    assert sorted(b"".join(part[9:] for part in parts)) == sorted(data[9:])
    listed = "[\n" + ",\n".join(f'  {{"id": {n}, "x": 1.10}}' for n in range(9)) + "\n]\n"
    held = split(listed.encode(), "a.json", {"holdout": 0.3}, None)["holdout"]
    assert held == b'[\n  {"id": 4, "x": 1.10},\n  {"id": 8, "x": 1.10}\n]\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_each_split_keeps_the_byte_order_mark(encoding):
    parts = split(("\ufeff" + CSV).encode(encoding), "a.csv", FRACTIONS, None).values()
    assert all(part.startswith("\ufeffid,text\n".encode(encoding)) for part in parts)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32"])
def test_ids_in_another_encoding_are_refused_and_never_change_sides(encoding):
    with pytest.raises(InputError, match="UTF-8"):
        split(CSV.encode(encoding), "a.csv", FRACTIONS, None)


def test_raising_a_fraction_takes_from_dev_only():
    before = sides(CSV, "a.csv")
    for raised, other in (("holdout", "sealed"), ("sealed", "holdout")):
        after = sides(CSV, "a.csv", FRACTIONS | {raised: 0.5})
        assert after[other] == before[other] and set(after[raised]) > set(before[raised])


def test_rows_of_one_id_stay_together():
    found = sides("n,patient\n" + "".join(f"{n},p{n % 20}\n" for n in range(60)), "a.csv", id_key="patient")
    assert sum(len(set(ids)) for ids in found.values()) == 20


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name,lang\nx,id\n", 'name, lang.*`id = "COLUMN"`'),
        ("a.csv", "lang\nen\nid\nfr\n", "lang"),
        ("a.csv", "id,x\n1,a\n,b\n", "line 3 .*'id'"),
        ("a.csv", 'id,x\n1,"a\n2,b\n', "line 2"),
        ("a.csv", "x,id\na,b,1\n", "line 2 .*','"),
        ("a.csv", "id,id\n1,2\n", "two columns"),
        ("a.csv", "id,x\n", "has no cases"),
        ("a.csv", "", "has no cases"),
        ("a.csv", "id,x\n4,a\n4,b\n", "1 distinct id.* dev"),
        ("a.txt", "0\n1\n", "`holdout_fraction`"),
        ("a.jsonl", '{"id": 1}\n{"id": \n', "line 2 .*JSON"),
        ("a.json", '[{"id": 1},\n{"q": 2}]', "line 2 .*'id'.* q"),
        ("a.json", '{"version": 1, "cases": [{"id": 1}]}', "'cases'"),
        ("a.json", '{"id": [1, 2], "x": [3, 4]}', "columns"),
        pytest.param("a.json", "[" * 500_000, "nested", id="deeper than any Python reads"),
        ("a.json", "7", "one value"),
        ("a.parquet", "PAR1", "CSV"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_explained(name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        split(content.encode(), name, {"holdout": 0.3}, None)


def test_fractions_leave_room_for_dev():
    with pytest.raises(InputError, match="`sealed_fraction`"):
        sides(CSV, "a.csv", {"holdout": 0.6, "sealed": 0.4})


def test_the_reader_keeps_what_comes_before_a_flaw():
    assert read(b'[{"id": 1, "a": {"b": 2.50}}, {"id": 2, "a', "a.json") == [Case("1", {"a.b": "2.50"})]
    assert read(b"q,a\nx,1\n", "a.csv") == [Case(None, {"q": "x", "a": "1"})]


PIECES = st.sampled_from([*'[]{}",:;\t\n\r1 é#\0', "id", '"id"', '"\\ud800"', "null", '{"id":1}'])


@given(st.binary() | st.lists(PIECES).map(lambda parts: "".join(parts).encode()), st.sampled_from(SUFFIXES))
def test_nothing_crashes(data, suffix):
    read(data, "a" + suffix)
    try:
        parts = split(data, "a" + suffix, {"holdout": 0.5}, None)
    except InputError:
        return
    assert parts.keys() == {"dev", "holdout"}


SHEET = "id,question,answer\nq1,2+2,4\nq2,3+3,6\n,,\nq3,4+4,8\nq4,5+5,10\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHEET + "Total,,28\n", "'Total' at line 7"),
        (SHEET + "AVERAGE:,,7.0\nMax,,10\n", "'AVERAGE:' at line 7"),
        (SHEET + "Grand Total,4,=SUM(C2:C6)\n", "'Grand Total' at line 7"),
        (SHEET + "10,Summe,28\n", "'Summe' at line 7"),
        (SHEET + ",Total (4 cases),28\n", "'Total (4 cases)' at line 7"),
        (SHEET.replace(",,\n", "Subtotal,,10\n"), "'Subtotal' at line 4"),
        (SHEET + "Exported on Monday,,\n", "'Exported on Monday' at line 7"),
        (f"```csv\n{SHEET}```\n", "'```' at line 8"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_row_about_the_cases_is_refused(content, message):
    with pytest.raises(InputError) as error:
        sides(content, "a.csv", {"holdout": 0.5})
    assert message in str(error.value)


@pytest.mark.parametrize(
    "content",
    [
        SHEET + "sum,add a list,3\n",
        SHEET.replace(",,\n", "mean,1+1,2\n"),
        SHEET + "total-3,,1\n",
        SHEET + "q5,,\n",
    ],
    ids=range(4),
)
def test_a_case_may_look_like_one(content):
    assert sum(map(len, sides(content, "a.csv", {"holdout": 0.5}).values())) == 5
