import importlib
import json
import os
import pkgutil
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoresearch.config.evaluator import FORMATS, Evaluator
from autoresearch.evaluation.results import formats
from autoresearch.util.values import Failure

SAMPLES = Path(__file__).parent / "samples"
FORMAT_OF_SAMPLE = {
    "hyperfine": "hyperfine",
    "pytest": "pytest-benchmark",
    "criterion": "criterion",
    "cargo": "criterion",
    "google": "google-benchmark",
    "go": "go-bench",
}
FILES = sorted(path.name for path in SAMPLES.glob("*-*") if path.is_file())
A, B = "example.com/demo/a.Benchmark", "example.com/demo/b.Benchmark"
LONG = "a name that is too long for its column"
HEADER = "Benchmark   Time   CPU   Iterations\n-----\n"


def sample(name):
    path = SAMPLES / name
    return FORMAT_OF_SAMPLE[name.partition("-")[0]], path if path.is_dir() else path.read_text("utf-8")


def nanoseconds(format, source):
    cases = formats.read(format, source)
    return pytest.approx({id: time * 1e9 for id, time in cases.items()}, rel=1e-4)


def refusal(format, source):
    with pytest.raises(Failure) as caught:
        formats.read(format, source)
    return f"{caught.value.reason}: {caught.value.detail}"


def go(*times):
    names = ("Sum", "Sizes/size-10", "Sizes/size-1000", "Extra", "Chatty")
    return dict(zip([*(A + name for name in names), B + "Sum"], times, strict=True))


def pytests(*times):
    names = ("test_sum[10]", "test_sum[1000]", "TestSort::test_sorted")
    return {f"test_speed.py::{name}": time for name, time in zip(names, times, strict=True)}


def runs(*rows):
    return json.dumps({"benchmarks": [{"iterations": 9, "time_unit": "ns"} | row for row in rows]})


# fmt: off
EXPECTED = {
    "hyperfine-1.15-scan.json": {"sleep 0.01 (t=0.01)": 11508595, "sleep 0.02 (t=0.02)": 21544504},
    "hyperfine-1.20-names.json": {"nap": 11489427, "nap #2": 21679455},
    "hyperfine-1.20-unused.json": {"sleep 0.01 (t=1)": 11659860, "sleep 0.01 (t=2)": 11592641},
    "hyperfine-2.0.json": {"nap": 12e6, "sleep 0.02": 22e6},
    "pytest-benchmark-3.2.json": pytests(114.17, 10565.2, 6410),
    "pytest-benchmark-5.3.json": pytests(116.48, 10462.1, 7210),
    "criterion-0.3.txt": {"sum 20": 227.46, LONG: 17200, "exactly twenty-three ch": 490510, "tiny": 0.505, "new": 75820, "parse/json/1024": 880.75},
    "criterion-0.3": {"new": 75820, "parse/json/1024": 880.75},
    "criterion-0.3-bencher.txt": {"sum 20": 217, LONG: 12862, "exactly twenty-three ch": 601494, "new": 1284960, "parse/json/1024": 887},
    "cargo-criterion.jsonl": {"parse/json": 1248},
    "google-1.7.json": {"BM_Sum/8": 1.9221, "BM_Sum/4096": 1273.25, "BM_Sleep/real_time": 2092888, "BM_Pair<int, long>": 1531.45, "BM_running_mean": 1530695},
    "google-1.7.txt": {"BM_Sum/8": 1.92, "BM_Sum/4096": 1273, "BM_Sleep/real_time": 2.09e6, "BM_Pair<int, long>": 1530, "BM_running_mean": 2e6},
    "google-1.9-repetitions.json": {"BM_Sum/8": 1.8468, "BM_Sum/4096": 1265.01, "BM_running_mean": 1584746},
    "google-1.9-repetitions.txt": {"BM_Sum/8": 1.85, "BM_Sum/4096": 1265, "BM_running_mean": 2e6},
    "google-1.9-aggregates.json": {"BM_Sleep/real_time": 2080144, "BM_running_mean": 1556586},
    "google-1.9-aggregates.txt": {"BM_Sleep/real_time": 2.08e6, "BM_running_mean": 2e6},
    "go-1.19.txt": go(58.55, 14.5, 371.1, 910.4, 1011710, 9),
    "go-1.19.jsonl": go(53.6, 14.5, 357.6, 4965, 1015279, 5.5),
    "go-1.26.jsonl": go(47.05, 11.5, 325.9, 2377, 1010798, 33.05),
    "go-1.26-verbose.txt": {
        A + "Sum": 54.05, A + "Sum-2": 61.6, A + "Extra": 1123, A + "Extra-2": 3754,
        A + "Sizes/size-10": 12, A + "Sizes/size-10-2": 19, A + "Sizes/size-1000": 320, A + "Sizes/size-1000-2": 417.6,
        A + "Chatty": 1007133, A + "Chatty-2": 1012054,
    },
}
SHAPES = [
    ("hyperfine", '{"results": [{"command": "a", "mean": 4, "times": [1, 9, 2]}]}', {"a": 2e9}),
    ("hyperfine", 'Benchmark 1: a\n{"results": [{"command": "a", "median": 1}]}\nSummary', {"a": 1e9}),
    ("hyperfine", '{"results": [{"command": "a", "median": 1}]}\n{"results": [{"command": "a", "median": 1}, {"command": "b", "median": 2}]}', {"a": 1e9, "b": 2e9}),
    ("criterion", "a  time:   [999.00 us 1.0010 ms 1.0020 ms]\nb  time:   [1.0 s 2.5 s 3.0 s]\nc  time:   [1.0 us 2.0 us 3.0 us]", {"a": 1.001e6, "b": 2.5e9, "c": 2e3}),
    ("criterion", "a  time:   [1 ns 2 ns 3 ns]\n   change:\n   time:   [\u22125.3% \u22121.9% +1.6%] (p = 0.33 > 0.05)", {"a": 2}),
    ("criterion", "test off ... ignored\ntest a ... loading\nbench:   1,234,567 ns/iter (+/- 1,000)\ntest b  ... bench:  1,234.50 ns/iter (+/- 2.25)", {"a": 1234567, "b": 1234.5}),
    ("google-benchmark", HEADER + "BM_mean  1 ns  1 ns  900\nBM_median  2 ns  2 ns  500\nBM_stddev  3 ns  3 ns  300", {"BM_mean": 1, "BM_median": 2, "BM_stddev": 3}),
    ("google-benchmark", HEADER + "A_mean  5 ns  1 ns  3\nA_median  4 ns  1 ns  3\nA_stddev  0.000 ns  0.000 ns  3\nA_cv  0.00 %  0.00 %  3\nA_max  9 ns  1 ns  3\nA_b  1.2000e+10 ns  1 ns  1", {"A": 4, "A_b": 1.2e10}),
    ("google-benchmark", runs(*({"name": name + kind, "real_time": time} for name in ("A", "A_big") for time, kind in enumerate(["_mean", "_median", "_stddev"], 1))), {"A": 2, "A_big": 2}),
    ("google-benchmark", (HEADER + "A  5 ns  1 ns  3\n") * 2, {"A": 5, "A #2": 5}),
    ("google-benchmark", runs({"name": "A", "real_time": 1}, {"name": "A", "real_time": 3}, {"name": "A_mean", "real_time": 2}, {"name": "A_stddev", "real_time": 1}), {"A": 2}),
    ("google-benchmark", runs({"name": "A", "real_time": 1, "rms": 0.5, "skipped": 1.0}), {"A": 1}),
    ("google-benchmark", '{"benchmarks": [{"name": "A", "threads": 1, "real_time": 2, "time_unit": "us", "threads": 8.0}]}', {"A": 2e3}),
    ("go-bench", "BenchmarkA/n-10 \t5\t2 ns/op\nBenchmarkA/n-20 \t5\t3 ns/op", {"BenchmarkA/n-10": 2, "BenchmarkA/n-20": 3}),
    ("go-bench", "BenchmarkA-8 \tBenchmarking\tnow\npkg: x\ntook 7 9 ns/op\n1000000000\t 0.2500 ns/op", {"BenchmarkA": 0.25}),
    ("go-bench", "BenchmarkA\nINFO\tready BenchmarkA-8 \t5\t2 ns/op", {"BenchmarkA": 2}),
]
REFUSALS = [
    (*sample("hyperfine-1.20-failed.json"), "bad_result: `false` .*--ignore-failure"),
    (*sample("google-1.9-error.json"), "bad_result: `BM_Broken` .*`wrong answer`"),
    (*sample("google-1.9-error.txt"), "bad_result: `BM_Broken` .*`wrong answer`"),
    (*sample("go-1.19-failed.txt"), "bad_result: .*BenchmarkBroken"),
    (*sample("go-1.26-failed.jsonl"), "bad_result: .*BenchmarkBroken"),
    ("hyperfine", sample("hyperfine-2.0.json")[1].replace('"exit_code": 0', '"exit_code": null', 1), "bad_result: `nap`"),
    ("hyperfine", "Benchmark 1: a\n  Time (mean): 1 ms", "bad_result: .*--export-json"),
    ("hyperfine", '{"results": []}', "no_metric"),
    ("hyperfine", '{"results": [{"command": "a", "median": 0.0}]}', "bad_result: .*--shell=none"),
    *(("hyperfine", f'{{"results": [{{"command": "a", "median": {time}}}]}}', "bad_result") for time in ("NaN", "Infinity", "-1", "true", "null", '"1,5"', "9" * 400)),
    ("hyperfine", '{"results": [{"command": "a", "command": "b", "median": 1}]}', "ambiguous_metric"),
    ("hyperfine", '{"results": ' + "[" * 100_000, "bad_result: .*nests"),
    ("hyperfine", SAMPLES, "bad_result: .*folder"),
    ("pytest-benchmark", '{"benchmarks": []}', "no_metric"),
    ("criterion", "running 0 tests\n", "no_metric"),
    ("criterion", "a  time:   [1.0 cycles 2.0 cycles 3.0 cycles]", "bad_result: .*`cycles`"),
    ("criterion", "a  time:   [1.0 ns 2.0 n", "bad_result"),
    ("criterion", "test a ... bench:  0 ns/iter (+/- 0)", "bad_result: .*--output-format"),
    ("criterion", "a  time:   [1 ns 2 ns 3 ns]\ntest result: FAILED. 0 passed; 1 failed", "bad_result"),
    ("google-benchmark", HEADER + "A  0.000 s  0.000 s  3", "bad_result: .*--benchmark_out"),
    ("google-benchmark", HEADER + "A  1,53 ns  1,53 ns  3", "bad_result: .*`1,53`"),
    ("google-benchmark", HEADER + "A  SKIPPED: 'no GPU'", "no_metric"),
    ("google-benchmark", sample("google-1.7.json")[1][:-200], "bad_result: .*JSON is broken"),
    ("go-bench", "PASS\nok  \tdemo\t0.1s", "no_metric: .*-bench"),
    ("go-bench", "BenchmarkA-8 \t5\t2 ns/op\nFAIL\tdemo/b [build failed]", "bad_result: .*build failed"),
    ("go-bench", "BenchmarkA-8 \t0\tNaN ns/op", "bad_result: .*`NaN`"),
    ("go-bench", "BenchmarkA-8 \t       5\t3 hits/op\nBenchmarkB-8 \t5\t2 ns/op", "bad_result: `BenchmarkA-8`.*ns/op"),
    ("go-bench", "BenchmarkA-8 \t       5\nBenchmarkB-8 \t5\t2 ns/op", "bad_result: `BenchmarkA-8`.*ns/op"),
    ("go-bench", "BenchmarkA-8 \t5\t2 ns/op\nBenchmarkB-8 \t", "bad_result: `BenchmarkB-8`.*ns/op"),
]
# fmt: on


@pytest.mark.parametrize("name", EXPECTED)
def test_sample(name):
    assert EXPECTED[name] == nanoseconds(*sample(name))


@pytest.mark.parametrize(("format", "source", "expected"), SHAPES, ids=range(len(SHAPES)))
def test_shape(format, source, expected):
    assert expected == nanoseconds(format, source)


@pytest.mark.parametrize(("format", "source", "expected"), REFUSALS, ids=range(len(REFUSALS)))
def test_refusal(format, source, expected):
    assert re.match(expected, refusal(format, source))


@pytest.mark.parametrize("format", FORMATS)
def test_another_tools_output_is_refused(format):
    assert refusal(format, "").startswith("no_metric")
    for made_by, source in map(sample, FILES):
        assert made_by == format or refusal(format, source).startswith("bad_result")


def test_the_formats_in_the_settings_are_those_that_have_a_module():
    modules = {each.name for each in pkgutil.iter_modules(formats.__path__)} - {"common"}
    assert modules == {name.replace("-", "_") for name in FORMATS}
    for name in modules:
        module = importlib.import_module(f"{formats.__name__}.{name}")
        assert callable(module.cases) and module.ADVICE.endswith(".")


@pytest.mark.parametrize(
    ("typed", "format"),
    [("Go Test", "go-bench"), ("gbench", "google-benchmark"), ("pytest_benchmark", "pytest-benchmark")],
)
def test_a_format_has_other_spellings(typed, format):
    assert Evaluator(name="e", command="x", metric="s", direction="min", format=typed).format == format


def test_go_ids_do_not_depend_on_the_processor_count():
    format, source = sample("go-1.19.txt")
    for suffix in ("", "-64"):
        assert formats.read(format, re.sub(r"-2\b", suffix, source)) == formats.read(format, source)


def test_go_packages_may_interleave():
    pieces = [("a", "BenchmarkX-2 \t"), ("b", "BenchmarkX-2 \t5\t7 ns/op\n"), ("a", "5\t3 ns/op\n")]
    events = [json.dumps({"Action": "output", "Package": name, "Output": text}) for name, text in pieces]
    assert nanoseconds("go-bench", "\n".join(events)) == {"a.BenchmarkX": 3, "b.BenchmarkX": 7}


@pytest.mark.parametrize(
    "estimates",
    [{"slope": None, "mean": {"point_estimate": 5}}, {"Slope": {"point_estimate": 5}, "Mean": {}}],
)
def test_criterion_folder_with_flat_sampling_or_old_keys(tmp_path, estimates):
    (tmp_path / "group/a/new").mkdir(parents=True)
    (tmp_path / "group/a/new/estimates.json").write_text(json.dumps(estimates))
    assert nanoseconds("criterion", tmp_path) == {"group/a": 5}


def test_criterion_folder_follows_no_link(tmp_path):
    real = SAMPLES / "criterion-0.3"
    (tmp_path / "link").symlink_to(real)
    assert refusal("criterion", tmp_path).startswith("no_metric")
    assert "symlink" in refusal("criterion", tmp_path / "link")
    estimates = shutil.copytree(real, tmp_path / "copy") / "new/new/estimates.json"
    for make in (lambda path: path.symlink_to(real / "new/new/estimates.json"), os.mkfifo):
        estimates.unlink()
        make(estimates)
        assert "plain file" in refusal("criterion", tmp_path)


@given(st.sampled_from(FILES), st.data())
def test_damaged_output_gives_times_or_a_failure(name, data):
    format, source = sample(name)
    start, end = data.draw(
        st.sampled_from([word.span() for word in re.finditer(r'"[^"]*"|[\w.+-]+', source)])
    )
    other = data.draw(
        st.sampled_from(["", "null", "[]", "{}", "[1]", "true", "0", "1e999", r'"\ud800"', "\n"])
    )
    try:
        cases = formats.read(format, source[:start] + other + source[end:])
    except Failure:
        return
    assert all(id.encode() and 0 < time < 1e18 for id, time in cases.items())


def test_each_recipe_is_an_evaluator():
    page = (Path(__file__).parents[2] / "docs/evaluator.md").read_text("utf-8").partition("## Recipes")[2]
    recipes = [Evaluator(**tomllib.loads(block)) for block in re.findall(r"```toml\n(.*?)```", page, re.S)]
    assert {recipe.format for recipe in recipes} == {*FORMAT_OF_SAMPLE.values(), None}


@pytest.mark.parametrize("gap", ["\t\t  ", " ", "    ", " \t \t"])
def test_go_columns_may_have_any_white_space(gap):
    lines = [
        ["BenchmarkEncode-8", "500000", "2000 ns/op"],
        ["BenchmarkDecode-8", "10", "3 MB/s", "8000", "ns/op"],
    ]
    source = "BenchmarkPlain-8\t5\t7 ns/op\n" + "\n".join(map(gap.join, lines))
    assert nanoseconds("go-bench", source) == {
        "BenchmarkPlain": 7,
        "BenchmarkEncode": 2000,
        "BenchmarkDecode": 8000,
    }


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".txt")])
@pytest.mark.parametrize(
    "respace",
    [
        str.expandtabs,
        lambda text: re.sub(r"[ \t]{2,}|\t", "\t\t", text),
        lambda text: text.replace("\n", " \n"),
    ],
    ids=["spaces", "tabs", "trailing"],
)
def test_white_space_drops_no_benchmark(name, respace):
    format, source = sample(name)
    assert EXPECTED[name] == nanoseconds(format, respace(source))


def test_a_go_failure_is_seen_without_tabs():
    assert "build failed" in refusal("go-bench", "BenchmarkA-8  5  2 ns/op\nFAIL    demo/b [build failed]")
    assert "no ns/op" in refusal("go-bench", "BenchmarkA-8  5  3 hits/op\nBenchmarkB-8  5  2 ns/op")
