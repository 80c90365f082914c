import pytest

from autoresearch.config.evaluator import Evaluator
from autoresearch.config.load import load
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.util import units
from autoresearch.util.globs import Globs

OBJECTIVE = """\
goal = "Caf\u00e9"
evaluator = "e"
mutable = ["src/tests/"]
[proposer]
kind = "command"
command = ["./p.sh", "a b"]
[budget]
time = 5400
"""
EVALUATOR = """\
name = "e"
command = ["python", "b.py"]
metric = "s"
direction = "minimize"
setup = [["make", "-j2"]]
pattern = 'took (\\S+)'
"""


@pytest.fixture
def read(tmp_path):
    def read(source):
        (tmp_path / "f.toml").write_bytes(source if isinstance(source, bytes) else source.encode())
        is_evaluator = isinstance(source, str) and "metric" in source
        return load(Evaluator if is_evaluator else Objective, tmp_path / "f.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_way_of_saving_reads_the_same(read, encoding, newline):
    assert read(OBJECTIVE.replace("\n", newline).encode(encoding)) == read(OBJECTIVE)


@pytest.mark.parametrize(
    ("clean", "old", "new"),
    [
        *((OBJECTIVE, '["src/tests/"]', new) for new in
          ('"src/tests/"', '["./src/tests/"]', r"['src\tests\']", r'["src\tests/"]', r'[".\src\tests/"]', '["src//tests/"]')),
        *((OBJECTIVE, "5400", new) for new in ('"1h30m"', '"90 min"', '"5400 s"', '"1.5H"', '"1 hour 30 minutes"', '"5400"')),
        (OBJECTIVE, '["./p.sh", "a b"]', "\"./p.sh 'a b'\""),
        (OBJECTIVE, '"command"', '"Command"'),
        (OBJECTIVE, "time = ", "time\xa0=\xa0"),
        *((EVALUATOR, '"minimize"', new) for new in ('"Minimise"', '"MIN"', '" minimize "')),
        *((EVALUATOR, '[["make", "-j2"]]', new) for new in ('"make -j2"', '["make -j2"]', '["make", "-j2"]')),
        (EVALUATOR, r"'took (\S+)'", r'"took (\S+)"'),
    ],
)  # fmt: skip
def test_any_way_of_typing_reads_the_same(read, clean, old, new):
    assert read(clean.replace(old, new)) == read(clean)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (OBJECTIVE.replace("mutable", "mutabel"), "`mutable`"),
        (OBJECTIVE + "atempts = 3", "`attempts`"),
        (OBJECTIVE + "target = 3", "at the top of the objective file"),
        ("attempts = 3\n" + OBJECTIVE, "[budget]"),
        (OBJECTIVE + 'attempts = "1,234"', "budget.attempts: "),
        (OBJECTIVE + "attempts = 1,234", "without a comma"),
        (OBJECTIVE + "attempts = true", "budget.attempts: true"),
        (OBJECTIVE + "attempts = -1", "budget.attempts"),
        ("target = nan\n" + OBJECTIVE, "target: "),
        (OBJECTIVE.replace("5400", "8h"), "in quotes"),
        (OBJECTIVE.replace("5400", '"1,5h"'), "budget.time: "),
        (OBJECTIVE.replace("5400", '"soon"'), "budget.time: "),
        (OBJECTIVE.replace('"e"', "\u201ce\u201d"), "curly quotes"),
        (OBJECTIVE.replace("src/tests/", "../x"), "mutable.0: '../x'"),
        (OBJECTIVE.replace("src/tests/", "!x"), "`protected`"),
        (OBJECTIVE.replace('["./p.sh", "a b"]', '"a | b"'), '["sh", "-c",'),
        (OBJECTIVE.replace('"command"', '"tune"'), "`parameters`"),
        (OBJECTIVE + '[selection]\nmin_gain = "-1%"', "selection.min_gain: "),
        (OBJECTIVE + "[selection]\nfinal_pairs = 1", "selection.final_pairs: "),
        ("", "goal: "),
        ("a = " + "[" * 100_000, "nests too deeply"),
        (EVALUATOR.replace('"minimize"', '"lower"'), "minimize, maximize"),
        (EVALUATOR.replace('[["make", "-j2"]]', '["cargo", "build"]'), "[['cargo', 'build']]"),
        (EVALUATOR.replace("(", "").replace(")", ""), "pattern: "),
        (EVALUATOR + 'format = "x"', "format: 'x' is not one of hyperfine, pytest-benchmark, criterion"),
        (EVALUATOR + "memory = 8", "memory: "),
        (EVALUATOR + 'key = "a"', "`pattern` and `key`"),
        (EVALUATOR.replace("b.py", "{dir}/b.py"), "`files`"),
        (EVALUATOR + "constraints = { a = {} }", "constraints.a: "),
    ],
    ids=lambda each: each[-25:],
)
def test_a_mistake_is_named(read, source, message):
    with pytest.raises(InputError) as caught:
        read(source)
    assert message in str(caught.value)


def test_a_key_path_keeps_its_key_as_typed(read):
    assert "h.yaml#a[0].b" in read(OBJECTIVE.replace("src/tests/", "./h.yaml#a[0].b")).mutable


def test_a_run_without_a_budget_gets_twenty_attempts_and_stored_settings_read_back(read):
    assert read(OBJECTIVE).budget.attempts is None
    for source in (OBJECTIVE.replace("time = 5400", "plateau = 3"), OBJECTIVE.split("[budget]")[0]):
        assert read(source).budget.attempts == 20
    for spec in (
        read(OBJECTIVE + '[selection]\nmin_gain = "0.00001 %"'),
        read(EVALUATOR + 'memory = "1 GB"'),
    ):
        assert type(spec).model_validate(spec.model_dump()) == spec


def test_an_accent_matches_however_it_is_composed():
    assert "cafe\u0301/a" in Globs(["caf\u00e9/*"]) and "caf\u00e9/a" in Globs(["cafe\u0301"])


def test_sizes():
    assert [units.byte_count(size) for size in ("8GiB", "1.5 GB", "512m", 1024)] == [
        2**33,
        15 * 10**8,
        2**29,
        1024,
    ]


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("src/**", ["src/a.py", "src/.hidden", "src/d/b.py", "src/[id].py"]),
        ("src/", ["src/a.py", "src/.hidden", "src/d/b.py", "src/[id].py"]),
        ("{a.py,src/d}", ["a.py", "src/d/b.py"]),
        ("src/*", ["src/a.py", "src/.hidden", "src/[id].py"]),
        ("src/d", ["src/d/b.py"]),
        ("src/*.py", ["src/a.py", "src/[id].py"]),
        ("*.py", ["a.py"]),
        ("**/{a,b}.py", ["a.py", "src/a.py", "src/d/b.py", "srcs/a.py"]),
        ("src/[id].py", ["src/[id].py"]),
    ],
)
def test_globs(pattern, matched):
    paths = ["a.py", "src/a.py", "src/.hidden", "src/d/b.py", "src/[id].py", "srcs/a.py"]
    assert Globs([pattern]).among(paths) == matched
