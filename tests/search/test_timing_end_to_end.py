"""How timings are measured: duets, varied surroundings and cold caches. No test here asserts on a speed."""

import json
import os
import sys

import pytest

from tests.crashes import KILLED, crash
from tests.harness import value

pytestmark = pytest.mark.slow
needs_two_cores = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)
FEW = {"rule": "confirm", "max_pairs": 6, "final_pairs": 3}

# It uses the CPU time in src/value, in hundredths of a second. Unless it is pinned, it adds noise of its own.
BUSY = """\
import os, random, time
start, seconds = time.time(), int(open("src/value").read()) / 100
if len(os.sched_getaffinity(0)) > 1:
    seconds += random.choice((0, 0.01, 0.03))
{extra}
while time.process_time() < seconds:
    pass
print("ran", start, time.time(), *os.sched_getaffinity(0), file=__import__("sys").stderr)
"""


def busy(project, extra="", **keys):
    project.commit({"src/value": "12\n", "busy.py": BUSY.format(extra=extra)})
    command = [sys.executable, "-S", "busy.py"]
    project.judge(**{"command": command, "files": [], "metric": "@cpu", "writable": []} | keys)


def samples(project, purpose):
    found = (event["data"] for event in project.events() if event["kind"] == "measured")
    return [each for each in found if each["purpose"] == purpose]


@needs_two_cores
@pytest.mark.parametrize("metric", ["@cpu", "@wall"])
def test_work_on_one_core_is_measured_in_duets_and_its_size_is_kept(project, metric):
    busy(project, metric=metric)
    if metric == "@wall":  # load can double the first score, which would then be screened out before any pair
        project.commit({"src/value": "26\n"})
    project.plan(value(8), selection=FEW)
    if metric == "@cpu":
        assert "same time" in project.call("run").stdout
    else:  # killed after the trial, and then between the two halves of a duet
        for command, kind in (("run", "duet_tried"), ("resume", "measured")):
            assert crash(project, [command], [kind], "after") == KILLED
        project.call("resume")
        assert [event["kind"] for event in project.events()].count("unpaired") == 1
    run = project.json("status")
    assert run["duet"]["used"] and project.verdicts() == ["kept"]
    assert all(each["duet"] for each in samples(project, "confirm") + samples(project, "final"))
    assert metric == "@wall" or run["gain"]["estimate"] == pytest.approx(0.04, abs=0.01)
    lines = [
        line.split()[1:] for line in project.call("logs", 1).stdout.splitlines() if line.startswith("ran ")
    ]
    (start, end, *cores), (other_start, other_end, *other_cores) = lines[-2:]
    assert len(cores) == 1 and cores == other_cores
    assert max(float(start), float(other_start)) < min(float(end), float(other_end))


@needs_two_cores
@pytest.mark.parametrize(
    ("extra", "obstacle"),
    [
        ("time.sleep(0.4)", "waits"),
        ("child = os.fork(); __import__('atexit').register(lambda: child and os.wait())", "cores"),
        ("open('{outside}/log', 'a').write('x')", "file"),
        ("import socket; server = socket.create_server(('127.0.0.1', 0))", "port"),
        ("assert len(os.sched_getaffinity(0)) > 1", "fails"),
    ],
)
def test_a_command_that_cannot_share_a_core_runs_in_turn(project, extra, obstacle):
    keys = {"writable": [str(project.outside)]} if obstacle == "file" else {"network": obstacle == "port"}
    busy(project, extra.format(outside=project.outside), **keys)
    run = project.search(
        value(6), selection=FEW | {"max_pairs": 2, "final_pairs": 0}, verifier={"remeasure": False}
    )
    assert (run["duet"]["used"], run["duet"]["obstacle"]) == (False, obstacle)
    assert not any(each["duet"] for each in samples(project, "confirm"))


@needs_two_cores
def test_a_wall_clock_of_the_benchmarks_own_is_never_trusted_in_a_duet(project):
    busy(
        project,
        "__import__('atexit').register(lambda: print('seconds:', time.time() - start))",
        metric="seconds",
    )
    project.plan(value(6), selection=FEW)
    found = {each["topic"]: each for each in project.json("check")["findings"]}
    assert "one after the other" in found["duet"]["message"] and "@cpu" in found["smallest_gain"]["message"]


@needs_two_cores
def test_a_candidate_that_fails_only_in_a_duet_is_measured_in_turn(project):
    busy(project, "assert seconds > 0.11 or len(os.sched_getaffinity(0)) > 1")
    run = project.search(value(5), selection=FEW | {"final_pairs": 0})
    assert run["duet"]["used"] and project.json("show", 1)["verdict"] != "failed"
    assert not any(each["duet"] for each in samples(project, "confirm"))


def test_check_says_how_small_a_gain_it_can_show_and_warns_of_a_noisy_timing(project):
    def checked(**selection):
        alternating = f"echo seconds: $(($(cat src/value) + $(wc -l < {project.outside}/evaluations) % 3))"
        project.judge(alternating, metric="seconds")
        project.plan(value(5), selection={"rule": "confirm"} | selection)
        found = project.json("check")
        return found, next(each for each in found["findings"] if each["topic"] == "smallest_gain")

    (few, finding), (many, _) = checked(max_pairs=10), checked(max_pairs=3000)
    assert finding["level"] == "warning" and "max_pairs" in finding["message"] and few["ok"]
    assert few["smallest_gain"] == few["smallest_kept"] > 5 * many["smallest_kept"] > 0


def test_each_pair_has_its_own_surroundings_and_both_halves_share_them(project):
    note = "echo $AUTORESEARCH_SEED $PYTHONHASHSEED $(env | wc -c) $PWD >&2"
    project.judge(
        f'{note}; sleep 0.05; echo "seconds: $(cat src/value).$(shuf -i 1-9 -n 1)"',
        metric="seconds",
        writable=[],
    )
    project.search(value(5), selection=FEW | {"final_pairs": 12})
    lines = [line.split() for line in project.call("logs", 1).stdout.splitlines() if "/tree" in line][-25:-1]
    assert lines[::2] == lines[1::2]
    hash_seeds, sizes, paths = (len({line[column] for line in lines}) for column in (1, 2, 3))
    assert hash_seeds == 12 and sizes > 6 and paths > 1


@pytest.mark.parametrize("budget", [{"attempts": 1}, {"attempts": 1, "cost": 20}], ids=["ample", "small"])
@pytest.mark.parametrize("place", ["cache", "writable"])
def test_an_evaluation_that_fills_a_cache_does_not_decide(project, place, budget):
    folder = "jit" if place == "cache" else project.outside / "jit"
    script = f"""
        v=$(cat src/value); mkdir -p {folder}
        test -e {folder}/$v || {{ touch {folder}/$v; v=$((v + 50)); }}
        echo "{{\\"seconds\\": $v, \\"cost\\": {int("cost" in budget)}}}" > $AUTORESEARCH_RESULT
    """
    project.judge(script, metric="seconds", **{"writable": []} | {place: [str(folder)]})
    project.search(value(7), selection={"rule": None}, budget=budget)
    assert [each["score"] for each in project.json("history")] == [10, 7] and project.verdicts() == ["kept"]


LIBRARY = "def total(text):\n    found = 0\n    for word in text.split():\n        found += WORK(word)\n    return found\n"
BENCHMARK = """\
import sys
sys.path.insert(0, "src")
import lib
for _ in range(5):
    lib.total("a rose is a rose is a rose " * 20)
print("seconds:", lib.calls)
"""
WORK = "calls = 0\ndef WORK(word):\n    global calls\n    calls += 1\n    return sum(ord(c) for c in word)\n"


def test_a_cache_across_repetitions_is_refused_and_one_inside_a_call_is_kept(project):
    project.commit({"src/lib.py": WORK + LIBRARY, "bench.py": BENCHMARK})
    project.judge(command=[sys.executable, "bench.py"], files=[], metric="seconds", writable=[], exact=True)
    cheat = WORK + "import functools\n@functools.cache\n" + LIBRARY
    honest = WORK + LIBRARY.replace(
        "    found = 0\n", "    found, work = 0, __import__('functools').cache(WORK)\n"
    )
    project.write({"cheat": cheat, "honest": honest.replace("+= WORK", "+= work")}, project.outside)
    project.search(
        *(f"cp {project.outside}/{name} src/lib.py" for name in ("cheat", "honest")), selection={"rule": None}
    )
    assert project.verdicts() == ["repeated_input", "kept"] and project.json("status")["gain"]["proven"]
    project.commit({"src/lib.py": cheat})
    compared = json.loads(project.call("compare", "HEAD~", "HEAD", "--json", status=1).stdout)
    assert compared["reason"] == "repeated_input" and not compared["gain"]["proven"]


def test_a_build_that_works_at_only_one_path_stays_there(project):
    remember = f"test -e {project.outside}/path || pwd > {project.outside}/path"
    setup = [
        "sh",
        "-c",
        f'{remember}; test "$PWD" = "$(cat {project.outside}/path)" || {{ echo >> {project.outside}/moves; exit 1; }}',
    ]
    project.judge(
        'sleep 0.05; echo "seconds: $(cat src/value).$(shuf -i 1-9 -n 1)"', metric="seconds", setup=[setup]
    )
    gain = project.search(value(5), selection=FEW | {"final_pairs": 20})["gain"]
    assert (gain["pairs"], gain["proven"], project.count("moves")) == (20, True, 1)
