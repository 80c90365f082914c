import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoresearch.evaluation import results
from autoresearch.process.job import Outcome
from autoresearch.spec import limits
from autoresearch.spec.evaluator import Evaluator
from autoresearch.spec.values import Failure


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")

    def read(stdout="", report=None, file=None, **keys):
        evaluator = Evaluator(
            **{"name": "e", "command": ["x"], "metric": "seconds", "direction": "min"} | keys
        )
        for name, content in (("report", report), ("file", file)):
            (folder / name).unlink(missing_ok=True)
            if callable(content):
                content(folder / name)
            elif content is not None:
                (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        outcome = Outcome(
            "exited", 0, 1.5, 2.5, 4096, stdout if isinstance(stdout, bytes) else stdout.encode()
        )
        result = results.Result()
        try:
            results.read_score(
                evaluator, outcome, results.read_report(folder / "report", evaluator, result), folder, result
            )
        except Failure as failure:
            result.reason, result.detail = failure.reason, failure.detail
        return result

    return read


@pytest.mark.parametrize(
    "stdout",
    [
        "seconds: 1.2", "seconds=1.2", "METRIC seconds=1.2", '{"seconds": 1.2, "note": "x"}', "1.2\n",
        "warming up\n1.2\n", "seconds:          1.200000\nother: 5", "  Seconds = +1.2  ", "seconds: 12e-1",
        "seconds: 1.2\nseconds: 1.20", '{\n  "seconds": 1.2\n}\n', 'log line\n{"seconds": "1.2"}\n',
        "total_seconds: 9\nseconds_max: 8\nbaseline seconds: 7\nseconds: 1.2", "42\nseconds: 1.2",
        "epoch=3 seconds=1.2 loss=4", "step 3 | seconds: 1.2 | loss: 4", "seconds: 1.2, loss: 4",
        "\x1b[1;32mseconds:\x1b[0m \x1b[33m1.2\x1b[0m", " 10%|#  | 1/10\r100%|###| 10/10\rseconds: 1.2\r\n",
        "seconds: tensor(1.2)", "seconds: tensor([1.2], device='cuda:0', grad_fn=<X>)", "np.float64(1.2)",
        "seconds: 1.2 ms", "seconds: 1.2%", "1.2 ms", "seconds: 1.2 ± 0.1", "seconds: 1.2s (mean of 5)",
        "seconds:\xa01.2", "seconds: 1.2.", "seconds: 1.2\r\n".encode("utf-16"), "seconds: 1.2".encode("utf-16-le"),
        b"\xef\xbb\xbfseconds: 1.2", b"caf\xe9\nseconds: 1.2", 'seconds: "1.2"',
    ],
)  # fmt: skip
def test_printed_forms(read, stdout):
    assert read(stdout).score == 1.2


@pytest.mark.parametrize(
    ("text", "score"),
    [("-3", -3), ("\u22123", -3), ("1.2e-3", 0.0012), (".5", 0.5), ("1_000", 1000), ("1,234.5", 1234.5),
     ("1,234,567", 1234567), ("$0.25", 0.25), ("0", 0)],
)  # fmt: skip
def test_spellings_of_numbers(read, text, score):
    assert read(f"seconds: {text}").score == score


@pytest.mark.parametrize(
    "text",
    ["nan", "NaN", "inf", "-Infinity", "1e999", "1e308", "true", "null", "None", "tensor(nan)", "1.2.3", "1:30", "1m30s",
     "1 min 30 s", "3/4", "3 / 4", "0x10", "(1.2)", "1.2-", "1.2 x 10", "tensor([1.0, 2.0])", "[1, 2]", "1e"],
)  # fmt: skip
def test_what_is_not_one_finite_number_is_no_score(read, text):
    result = read(f"seconds: 5\nseconds: {text}", pick="last")
    assert (result.score, result.reason) == (None, "no_metric")


@pytest.mark.parametrize(
    "value", ["NaN", "Infinity", "1e999", "true", "null", "[1]", '"fast"', "1" + "0" * 400]
)
def test_json_that_is_no_number_is_no_score(read, value):
    document = f'{{"seconds": {value}}}'
    for result in (read(document), read("seconds: 1", report=document), read(file=document, result="file")):
        assert (result.score, result.reason) == (None, "no_metric")


@pytest.mark.parametrize(
    "stdout",
    ["seconds: 1,234", "1,234", "seconds: 1,5", "seconds: 1.234,5", "seconds: 1 234", "seconds: 1'234", "1\n2",
     "seconds: 1\nseconds: 2", "seconds: 1 s\nseconds: 1 ms", '{"seconds": 1, "seconds": 2}'],
)  # fmt: skip
def test_what_is_ambiguous_is_refused(read, stdout):
    result = read(stdout)
    assert (result.score, result.reason) == (None, "ambiguous_metric")


def test_pick_last_takes_the_last_in_any_form(read):
    assert read('seconds: 3\n{"seconds": 2}\nseconds=1\n', pick="last").score == 1
    assert read('seconds: 3\n{"seconds": 2}\n', pick="last").score == 2


def test_a_field_is_seen_after_any_other_field_but_not_inside_a_longer_name(read):
    for last in (
        "step=2 phase=train seconds=2",
        "gnorm=inf seconds=2",
        "gnorm: nan seconds: 2",
        "INFO: seconds=2",
    ):
        assert read(f"seconds=9\n{last}\np99 seconds: 7\ntop5 seconds: 7", pick="last").score == 2
    assert read("gnorm=1.5 seconds=0.5\ngnorm=inf seconds=nan", pick="last").reason == "no_metric"


def test_a_stray_number_is_not_taken_for_a_misspelled_metric(read):
    assert read("Final seconds: 0.9\n128").reason == read("secs: 0.9\n128").reason == "no_metric"
    assert read("warning: old driver\nmb: 4\n128", constraints={"mb": {"max": 5}}).score == 128


def test_a_missing_metric_names_what_was_there(read):
    assert "only secs" in read("secs: 1").detail
    assert read("3 passed\nin all").reason == read("").reason == "no_metric"


def test_pattern(read):
    assert read("it took 1.5 s\n7", pattern=r"took (\S+) s").score == 1.5
    assert read("seconds: 1", pattern=r"took (\S+) s").reason == "no_metric"
    assert read(file="took 2 s", result="file", pattern=r"took (\S+) s").score == 2


def test_key_reads_a_file_the_report_or_the_output(read):
    document = '{"results": [{"mean": 0.5}]}'
    key = {"key": "results[0].mean"}
    assert read(file=document, result="file", **key).score == read(document, **key).score == 0.5
    assert read(report=document, **key).score == 0.5
    assert read(file=document, result="file", key="results[1].mean").reason == "no_metric"
    assert read(file=document[:-3], result="file", **key).reason == "bad_result"


def test_a_named_source_is_never_replaced_by_the_output(read):
    assert read("seconds: 1", result="file").reason == "no_metric"
    assert read("seconds: 1", file='{"other": 2}', result="file").reason == "no_metric"
    assert read("seconds: 1", report='{"other": 2}').reason == "no_metric"
    assert read("seconds: 1", report="{").reason == "bad_result"
    assert read("seconds: 1", file="seconds: 2", result="file").score == 2


@pytest.mark.parametrize(("metric", "score"), [("@wall", 1.5), ("@cpu", 2.5), ("@rss", 4096)])
def test_the_hosts_metrics_cannot_be_reported(read, metric, score):
    assert read(f"{metric}: 0", report=f'{{"{metric}": 0}}', metric=metric).score == score
    assert read("seconds: 1", constraints={metric: {"max": 1}}).metrics == {metric: score}


@pytest.mark.parametrize(
    "report",
    [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero"), "[" * 100_000, "[1]",
     '{"a":' * 200 + "1" + "}" * 200, " " * (limits.RESULT_BYTES + 1), '{"seconds": 1, "cost": -1}',
     '{"seconds": 1, "cases": [1]}'],
    ids=range(9),
)  # fmt: skip
def test_a_hostile_report_is_a_failure(tmp_path, report):
    evaluator = Evaluator(name="e", command=["x"], metric="seconds", direction="min")
    report(tmp_path / "r") if callable(report) else (tmp_path / "r").write_text(report)
    result = results.Result()
    with pytest.raises(Failure) as caught:
        results.read_score(
            evaluator,
            Outcome("exited"),
            results.read_report(tmp_path / "r", evaluator, result),
            tmp_path,
            result,
        )
    assert caught.value.reason == "bad_result"


@given(st.floats(-1e299, 1e299))
def test_every_float_that_python_prints_reads_back(read, number):
    assert read(f"seconds: {number!r}").score == read(repr(number)).score == number


@given(st.binary() | st.text(' seconds:={}[]",.-e019\n\r%').map(str.encode))
def test_any_output_gives_a_score_or_a_reason(read, stdout):
    result = read(b"seconds" + stdout)
    assert (result.score is None) != (result.reason is None)
