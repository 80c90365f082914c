"""What `init` makes of a repository, and of a command's output."""

import json
import subprocess
import sys

import pytest

from autoresearch.config.evaluator import Evaluator
from autoresearch.git.repository import Repository
from autoresearch.init import metrics, probe, toolchains, written
from autoresearch.init.dialogue import words
from autoresearch.init.survey import Survey
from autoresearch.process.job import Outcome
from autoresearch.util.globs import Globs

VENV = {".venv/pyvenv.cfg": "", ".venv/lib/python3.11/site-packages/pytest/__init__.py": ""}
PROJECTS = {
    "library": (
        {
            "src/a/__init__.py": "",
            "tests/test_a.py": "def test_a(benchmark): ...",
            "docs/conf.py": "",
            "setup.py": "",
        },
        {**VENV, "src/a/_version.py": ""},
        ".venv/bin/python -m pytest --benchmark-only",
        {
            "checks": [".venv/bin/python -m pytest -q --benchmark-disable"],
            "link": [".venv", "src/a/_version.py"],
        }
        | {"mutable": ["src/**"], "frozen": ["tests/**"]},
    ),
    "training": (
        {"train.py": "", "prepare.py": "", "data/README": ""},
        {**VENV, "data/train.bin": "", "out/model.pt": ""},
        ".venv/bin/python train.py",
        {"checks": [], "link": [".venv", "data"], "mutable": ["train.py"], "frozen": ["prepare.py"]},
    ),
    "rust": (
        {"Cargo.toml": "", "build.rs": "", "src/lib.rs": "", "benches/speed.rs": ""},
        {"target/x": ""},
        "cargo bench",
        {"setup": ["cargo bench --no-run", "cargo test --release --no-run"], "cache": ["target"], "link": []}
        | {"mutable": ["src/**"], "frozen": ["benches/**"]},
    ),
    "go": (
        {"go.mod": "", "a.go": "", "a_test.go": "func BenchmarkA(", "b/b.go": "", "b/b_test.go": ""},
        {},
        "go test '-run=^$' -bench=. ./...",
        {"checks": ["go test ./..."], "mutable": ["b/**", "a.go"], "frozen": ["**/*_test.go"]},
    ),
    "make": (
        {"Makefile": "bench: bench.c a.c\n\tcc -o $@ $^\ntest:\n\t./run\n", "a.c": "", "bench.c": ""},
        {},
        "./bench",
        {"setup": ["make", "make bench"], "checks": ["make test"], "mutable": ["a.c"], "frozen": ["bench.c"]},
    ),
    "cmake": (
        {"CMakeLists.txt": "enable_testing()\nadd_executable(my_bench b.cc)", "lib/a.cc": ""},
        {},
        "build/my_bench",
        {"checks": ["ctest --test-dir build --output-on-failure --no-tests=error"]}
        | {"cache": ["build"], "mutable": ["lib/**"]},
    ),
    "node": (
        {"package.json": '{"scripts": {"bench": "node b", "test": "echo none"}}', "index.js": ""},
        {"node_modules/a/index.js": ""},
        "npm run --silent bench",
        {"checks": [], "link": ["node_modules"], "mutable": ["index.js"]},
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_is_recognised(blank, name):
    committed, untracked, benchmark, expected = PROJECTS[name]
    blank.git("init", "-q")
    blank.commit(committed)
    blank.write(untracked)
    survey, command = Survey(Repository.around(blank.repo), blank.repo.resolve()), benchmark.split()
    assert toolchains.guess(survey).benchmark == benchmark
    found = vars(toolchains.guess(survey, command)) | {"frozen": survey.frozen(command, reports=True)}
    found |= {
        "link": survey.links(command, found["cache"]),
        "mutable": survey.mutable(Globs(found["frozen"])),
    }
    assert {key: found[key] for key in expected} == expected


def surveyed(blank, committed):
    blank.git("init", "-q")
    blank.commit(committed)
    return Survey(Repository.around(blank.repo), blank.repo.resolve())


def test_a_suite_that_is_the_benchmark_is_not_also_a_check(blank):
    survey = surveyed(blank, {"a.py": "", "test_a.py": "def test_a(): ..."})
    for line in ("pytest", "python -m pytest -q --junitxml=r.xml"):
        assert not toolchains.guess(survey, words(line)).checks
    for line in ("pytest -q test_a.py", "pytest -k quick", "python a.py"):
        assert toolchains.guess(survey, words(line)).checks


def test_cargo_builds_just_what_the_command_runs(blank):
    survey = surveyed(blank, {"Cargo.toml": "", "benches/b.rs": "#![feature(test)]", "examples/speed.rs": ""})
    assert toolchains.guess(survey).benchmark == "cargo run --release --quiet --example speed"
    assert toolchains.guess(survey).checks == ["cargo test --release"]
    assert toolchains.guess(survey, ["target/debug/app"]).checks == ["cargo test"]
    for line, build in {
        "cargo run -q --release --example speed -- --bin x": "cargo build --release --example speed",
        "cargo run -r -p app --features 'a b' in.txt": "cargo build -r -p app --features 'a b'",
        "cargo +nightly bench --bench=b parse": "cargo +nightly bench --no-run --bench=b",
        "cargo run --bin a | grep -r x": "cargo build --bin a",
        "hyperfine 'cargo run --release'": "cargo build --release",
        "./target/release/examples/speed 3": "cargo build --release --example speed",
        "target/debug/app": "cargo build",
        "target/fast/app": "cargo build --profile fast",
        "sh bench.sh": "cargo build --release",
    }.items():
        assert toolchains.guess(survey, words(line)).setup[0] == build, line


def test_the_command_chooses_between_make_and_cmake_and_says_what_to_build(blank):
    makefile = "all: a.o\nbench: timer\n\t./timer\ntimer: timer.c\n\tcc -o $@ $^\n"
    lists = {"CMakeLists.txt": "", "perf/CMakeLists.txt": "add_executable(bench b.c)"}
    survey = surveyed(blank, {"Makefile": makefile, "a.c": "", "run.sh": "", **lists})
    assert toolchains.guess(survey).benchmark == "build/perf/bench"
    for line, build in {
        "make bench": "make timer",
        "./other data/in.txt": "make other",
        "hyperfine './other 3'": "make other",
        "bin/other | tail -1": "make bin/other",
        "./build/perf/bench": "cmake --build build",
        "cmake-build-release/perf/bench": "cmake --build cmake-build-release",
        "./run.sh": "cmake --build build",
    }.items():
        assert toolchains.guess(survey, words(line)).setup[-1] == build, line


def test_only_what_a_command_reads_is_linked(project):
    project.write(dict.fromkeys(("app", "in.log", "old.log", "piped.log"), ""))
    (project.repo / "app").chmod(0o755)
    survey = Survey(Repository.around(project.repo), project.repo.resolve())
    assert survey.links(["sh", "-c", "./app in.log --output=old.log > piped.log"], []) == ["in.log"]


def offered(output, folder, report=None, made=(), status=0):
    outcome = Outcome("exited", status, 1.5, 1.0, 2**25, output.encode(), output.encode())
    return metrics.offers(outcome, report, folder, made, None)


@pytest.mark.parametrize(
    ("output", "keys", "value"),
    [
        ("", {"metric": "@wall"}, "1.5s"),
        ("rows: 12\n", {"metric": "@wall"}, "1.5s"),
        ("0.25\n", {"metric": "value"}, "0.25"),
        ("seconds: 3\nval_bpb: 0.99\nrows: 12\n", {"metric": "val_bpb"}, "0.99"),
        ("Elapsed time: 12 ms\n", {"metric": "Elapsed time"}, "12 ms"),
        ('{"f1": 0.5}\n{"f1": 0.75}\n', {"metric": "f1", "pick": "last"}, "0.75"),
        (
            "step 0: train loss 4.1, val loss 4.2\nstep 9: train loss 2.1, val loss 2.2\n",
            {"metric": "val_loss", "pattern": r"\bval loss:? +([^\s,;|]+)", "pick": "last"},
            "2.2",
        ),
        (
            "9/9 - 4s - loss: 0.9 - val_loss: 0.8 - 4s/epoch\n9/9 - 4s - loss: 0.3 - val_loss: 0.5 - 4s/epoch\n",
            {"metric": "val_loss", "pick": "last"},
            "0.5",
        ),
        (
            "{'loss': '0.6'}\n{'eval_loss': '0.31', 'eval_runtime': '11.2'}\n{'train_runtime': '99'}\n",
            {"metric": "eval_loss"},
            "0.31",
        ),
        (
            "parse x 12,146 ops/sec ±0.84% (91 runs sampled)\n",
            {"metric": "ops_per_sec", "pattern": r"(\d[\d.,]*) ops/sec"},
            "12146 ops/sec",
        ),
        (
            "suite.time_parse  32.9±0.1ms\n",
            {"metric": "time_parse", "pattern": r"\btime_parse:? +([^\s,;|]+)"},
            "32.9 ms",
        ),
        ("BenchmarkA-2 \t 100\t 2000 ns/op\nPASS\n", {"metric": "seconds", "format": "go-bench"}, "0.000002"),
    ],
)
def test_the_likeliest_metric_comes_first(tmp_path, output, keys, value):
    first, *_ = offers = offered(output, tmp_path)
    assert (first.keys, first.value) == (keys, value)
    assert {"@wall", "@cpu", "@rss"} <= {each.name for each in offers}


def test_metrics_are_found_in_the_report_and_in_new_files(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps({"auc": 0.8, "model": "big"}))
    offers = offered("ignored: 1\n", tmp_path, {"loss": 2, "feedback": "x"}, ["m.json"])
    reported = [each.keys for each in offers if each.name[0] != "@"]
    assert reported == [{"metric": "loss"}, {"metric": "auc", "result": "m.json"}]


def test_what_a_known_tool_prints_beside_its_results_is_not_offered(tmp_path):
    offers = offered("min_rounds: 5\nBenchmarkA-2 \t 100\t 2000 ns/op\nPASS\n", tmp_path)
    assert [each.name for each in offers] == ["seconds", "@wall", "@cpu", "@rss"]


def test_directions():
    down = ("val_bpb", "error_rate", "ms/iter", "seconds_per_step", "peakMemory", "p99 latency", "@rss")
    up = ("tokens_per_second", "req/s", "testAccuracy", "pass_rate", "speedup")
    assert {metrics.direction(name) for name in down} == {"minimize"}
    assert {metrics.direction(name) for name in up} == {"maximize"}
    assert metrics.direction("terror") is None


def test_a_tool_is_made_to_write_a_file_that_can_be_read():
    assert probe.with_result_file(["hyperfine", "./a"], "")[0][-1] == "--export-json=benchmark-result.json"
    assert probe.with_result_file(["pytest", "--benchmark-json", "o/b.json"], "")[1] == "o/b.json"
    assert probe.with_result_file(["pytest"], "pytest --benchmark-only")[1] == "benchmark-result.json"
    assert probe.with_result_file(["pytest", "--benchmark-disable"], "pytest --benchmark-only")[1] is None
    assert probe.with_result_file(["pytest"], "")[1] is None


def test_a_test_runner_is_made_to_write_a_report():
    for line in ("pytest", ".venv/bin/python -m pytest -q", "uv run pytest", "npx promptfoo@latest eval"):
        assert probe.with_test_report(words(line))[-1].endswith("=test-results.junit.xml")
    for line in (
        "pytest --junit-xml r.xml",
        "promptfoo eval -o r.json",
        "python b.py pytest",
        "pytest | cat",
    ):
        assert probe.with_test_report(words(line)) == words(line)


TESTS = "<testsuite><testcase name='a'/><testcase name='b'>%s</testcase></testsuite>"
PROMPTFOO = {
    "results": {"results": [{"score": 1}], "stats": {"successes": 3, "failures": 1, "durationMs": 9}}
}


@pytest.mark.parametrize(
    ("name", "content", "status", "keys"),
    [
        (
            "m.csv",
            "epoch,train_loss,val_loss\n0,,0.6\n1,0.4,\n1,,0.4",
            0,
            {"metric": "val_loss", "pick": "last"},
        ),
        (
            "m.csv",
            "  epoch, time, train/box_loss, metrics/precision(B), metrics/mAP50(B), val/box_loss\n  1, 9, 2, 0.1, 0.6, 3",
            0,
            {"metric": "val/box_loss"},
        ),
        ("m.json", '{"train": {"auc": 1}, "test": {"auc": 0.8}}', 0, {"metric": "auc", "key": "test.auc"}),
        ("r.xml", TESTS % "<failure/>", 1, {"metric": "pass_rate", "exit_codes": [0, 1]}),
        (
            "r.json",
            json.dumps(PROMPTFOO, indent=2),
            100,
            {"metric": "successes", "key": "results.stats.successes", "exit_codes": [0, 100]},
        ),
    ],
    ids=range(5),
)
def test_the_likeliest_metric_in_a_file(tmp_path, name, content, status, keys):
    (tmp_path / name).write_text(content)
    assert offered("Duration: 3s\n", tmp_path, None, [name], status)[0].keys == keys | {"result": name}


def test_tests_that_all_pass_leave_nothing_to_gain_and_explain_no_failure(tmp_path):
    (tmp_path / "r.xml").write_text(TESTS % "")
    assert offered("", tmp_path, None, ["r.xml"])[0].name == "@wall"
    assert not offered("", tmp_path, None, ["r.xml"], status=1)


def test_a_failing_status_is_allowed_only_for_a_final_score(tmp_path):
    assert [each.keys for each in offered("accuracy: 0.8\n", tmp_path, status=3)] == [
        {"metric": "accuracy", "exit_codes": [0, 3]}
    ]
    for output in (
        "", "rows: 12", "seconds: 3", "p99: 3 ms", "loss: 3\nloss: 2", "BenchmarkA-2 100 2000 ns/op",
        "loss: 3\nTraceback (most recent call last):", "loss: 3\nError: no\n    at f (/a.js:1:2)",
    ):  # fmt: skip
        assert not offered(output, tmp_path, status=1), output


@pytest.mark.parametrize(
    ("path", "later"),
    [
        ("results-20260102-030405.json", "results-20270910-111213.json"),
        ("out/results_2026-01-02T03-04-05.678901.json", "out/results_2026-02-03T04-05-06.1.json"),
        ("1767323045123.json", "1767323049999.json"),
        ("outputs/2026-01-02/03-04-05/m.json", "outputs/2026-01-03/13-00-00/m.json"),
        (
            "logs/2026-01-02T03-04-05+00-00_task_Zk3fQpLm9.json",
            "logs/2026-01-02T03-04-09+00-00_task_aaBBccDDe.json",
        ),
        ("run-1b4e28ba-2fa1-11d2-883f-0016d3cca427.json", "run-aaaaaaaa-2fa1-11d2-883f-0016d3cca427.json"),
        ("lightning_logs/version_0/metrics.csv", "lightning_logs/version_1/metrics.csv"),
        ("runs/detect/train/results.csv", "runs/detect/train2/results.csv"),
    ],
)
def test_a_name_that_changes_from_run_to_run_becomes_a_glob(path, later):
    others = ["package.json", "results-schema.json", "out/results_all.json"]
    assert Globs([written.next_time(path, others, "")]).among([path, later, *others]) == [path, later]


def test_a_name_that_stays_is_kept():
    for path in ("out/top100.json", "old/2025-01-02/m.json", "a/b/m-20250102.json", "m[1].json"):
        assert written.next_time(path, ["old/2025-01-02/run.py"], "x --out=a/b/m-20250102.json") == path


def test_the_latest_files_come_first_and_reports_by_class_are_one_folder():
    new = {f"deps/{number}.json": 1 for number in range(30)} | {
        "t/TEST-a.xml": 2,
        "t/TEST-b.xml": 2,
        "c/a.csv": 3,
    }
    assert written.likely_results(new, ["metrics.yaml"], ["c"])[:3] == ["metrics.yaml", "t", "deps/0.json"]


def test_a_python_timing_has_its_modules_compiled_first(blank):
    survey = surveyed(blank, {"main.py": "", "pkg/a.py": "", "pkg/broken.py": "(", "tests/test_a.py": ""})
    (line,) = toolchains.bytecode(survey, [sys.executable, "main.py"])
    subprocess.run(words(line), cwd=blank.repo, check=True)
    assert [path.name.split(".")[0] for path in blank.repo.rglob("*.pyc")] == ["a"]
    assert not toolchains.bytecode(survey, ["./app"])


def test_a_guessed_glob_still_matches_once_it_is_read_from_the_file(blank):
    paths = ["run-bench.sh", "a[1]_test.go"]
    frozen = surveyed(blank, dict.fromkeys(paths, "")).frozen(["sh", "run-bench.sh"], reports=True)
    evaluator = Evaluator(name="e", command=["x"], metric="m", direction="min", frozen=frozen)
    assert Globs(evaluator.frozen).among(paths) == paths


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("  epoch,  train/box_loss,  metrics/mAP50(B)", "metrics/mAP50(B)"),
        ("time,train_acc,acc", "acc"),
        ("train_acc,f1,val_loss", "val_loss"),
        ("train_loss,seconds,vram_mb", "train_loss"),
    ],
)
def test_a_validation_score_comes_before_a_training_one(tmp_path, header, first):
    (tmp_path / "r.csv").write_text(f"{header}\n1,1.2,0.6\n2,1.1,0.7\n")
    assert offered("", tmp_path, made=["r.csv"])[0].name == first


@pytest.mark.parametrize(
    ("path", "content", "wanted", "found"),
    [
        ("metrics.json", '{"rows": 3, "loss": 1.0}', None, "loss"),
        ("eval/summary.yaml", "auc: 0.9\n", None, "auc"),
        ("out.json", '{"test": {"widgets": 2}}', "widgets", "widgets"),
        ("metrics.json", '{"loss": 1.0}', "lose", None),
        ("results.json", '{"seconds": 1.0}', None, None),
        ("eval_config.json", '{"max_loss": 1.0}', None, None),
        ("data/train.csv", "text,score\na,1\n", "score", None),
        ("metrics.json", '{"loss": ', None, None),
    ],
)
def test_a_metric_that_an_earlier_run_left(tmp_path, path, content, wanted, found):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text(content)
    offer = metrics.committed(
        tmp_path, written.left_alone(tmp_path, [path, "gone/metrics.csv"], wanted), wanted
    )
    assert (offer and offer.name) == found


def test_a_path_elsewhere_is_no_clue_to_what_the_copy_lacks(tmp_path):
    own = f"no '{tmp_path}/data/a.csv', ./lib/b or build/c"
    clues = probe.without_other_paths(f"Permission denied: '/var/tmp/dvc'\n{own}", tmp_path)
    assert "/var/tmp/dvc" not in clues and own in clues
