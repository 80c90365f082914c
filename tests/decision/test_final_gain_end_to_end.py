"""A gain is proven only on data and seeds that the search never used."""

import csv
import json
import re
import sys

import pytest

from autoresearch.datasets import parts
from tests import graders
from tests.graders import grade, search
from tests.harness import until, value

pytestmark = pytest.mark.slow

SPLITS = {"dev": 100, "holdout": 400, "sealed": 400}
DEFAULTS = {"selection": {"rule": None}}
MEAN = f"score = sum(cases.values()) / len(cases)\n{graders.WITH_CASES}"
RESHUFFLES = [f"0.5 other{n}" for n in range(12)]


def holds(gain, truth):
    return gain["low"] < truth < gain["high"]


def no_interval(gain):
    return (gain["low"], gain["high"], gain["proven"]) == (None, None, False)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_changing_which_cases_pass_proves_nothing_on_those_cases(project, noise):
    grade(project, noise=noise, start="0.5 d")
    gain = search(project, *RESHUFFLES)["gain"]
    assert gain["estimate"] > 0.02 and gain["scope"] == "searched" and no_interval(gain)
    shown = project.call("status").stdout
    assert "no proven gain" in shown and "holdout_fraction" in shown and "interval" not in shown
    assert "holdout_fraction" in project.error("export", "--if-proven", status=1)


def test_changing_which_cases_pass_proves_nothing_on_a_holdout(project):
    grade(project, start="0.5 d", sizes={"dev": 100, "holdout": 100})
    gain = search(project, *RESHUFFLES)["gain"]
    assert gain["attempt"] and gain["dev"]["estimate"] > 0 and not gain["dev"]["proven"]
    assert gain["scope"] == "held_out" and holds(gain, 0) and not gain["proven"]


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_headline_is_the_holdouts_with_the_gain_on_dev_beside_it(project, noise):
    grade(project, noise=noise, sizes=SPLITS)
    run = search(
        project, " ".join(["0.7 first", *graders.ids("dev", 100)]), verifier={"allow": ["hardcoded"]}
    )
    gain, truth = run["gain"], 0.2 * (1 - 2 * noise)
    assert (gain["scope"], gain["split"], gain["proven"]) == ("held_out", "holdout", True) and holds(
        gain, truth
    )
    assert gain["high"] < gain["dev"]["estimate"] and gain["dev"]["scope"] == "searched"
    reserved = sum(not parts.is_for_gate(id) for id in graders.ids("holdout", 400))
    assert sum(gain["cases"].values()) == reserved
    shown = project.call("status").stdout
    assert f"held_out: {reserved} cases of the holdout" in shown
    assert re.search(rf"On dev +a gain of {gain['dev']['estimate']:.4g}", shown)
    assert project.json("export", "--if-proven")["gain"] == gain and project.json("verify")["ok"]


def test_no_decision_looks_at_the_reserved_cases(project):
    """This candidate fails every one of them, and is kept all the same."""
    reserved = [id for id in graders.ids("holdout", 400) if not parts.is_for_gate(id)]
    spoil = f'cases |= dict.fromkeys(set({reserved}) & set(cases), False) if name == "bad" else {{}}\n'
    report = f"{spoil}score = sum(cases.values()) / len(cases)\n{graders.WITH_CASES}"
    grade(project, report=report, sizes=SPLITS)
    gain = search(project, "0.9 bad")["gain"]
    assert project.verdicts() == ["kept"] and gain["best"] == 0 and gain["high"] < 0


def test_a_later_brief_does_not_have_the_held_out_figure(project):
    grade(project, sizes=SPLITS)
    gain = search(project, "0.8 first", "0.1 first")["gain"]
    sealed = project.json("unseal")["gain"]
    project.call("export", "--apply")
    project.call("measure")
    project.call("logbook", "update")
    project.search(
        f"(cat $AUTORESEARCH_BRIEF; git log; git -C {project.repo} log) > {project.outside}/seen 2>&1; true"
    )
    seen = (project.outside / "seen").read_text() + project.git("log") + project.call("brief").stdout
    assert "attempt 1" in seen
    for each in (gain, sealed):
        assert not [key for key in ("estimate", "low", "high", "best") if f"{each[key]:.4f}"[:6] in seen]


def test_the_sealed_gain_replaces_the_headline_everywhere(project):
    falls = 'cases = {id: random.Random(id).random() < 1.1 - float(skill) for id in ids} if split == "sealed" else cases\n'
    grade(
        project, report=f"{falls}score = sum(cases.values()) / len(cases)\n{graders.WITH_CASES}", sizes=SPLITS
    )
    assert search(project, "0.7 first")["gain"]["proven"]
    opened = project.json("unseal")
    gain = opened["gain"]
    assert (gain["split"], gain["scope"], gain["proven"]) == ("sealed", "held_out", False) and holds(
        gain, -0.2
    )
    assert gain["estimate"] == pytest.approx(opened["score"] - opened["baseline"]) and gain["high"] < 0
    assert "on the sealed split" in project.error("export", "--if-proven", status=1)
    page, bundle = project.root / "report.md", project.root / "run.zip"
    reported = project.json("report", "--output", page, "--bundle", bundle)
    assert page.read_text().startswith("## No proven gain")
    shown = (
        project.json("status"),
        project.json("export"),
        reported,
        project.json("verify", bundle)["shows"],
    )
    assert [each["gain"] for each in shown] == [gain] * 4
    assert "no proven gain" in project.call("runs").stdout


TRAIN = """\
import random
from src.settings import DEPTH

def accuracy(max_depth, random_state):
    return 0.5 + max_depth / 10 + random.Random(random_state).gauss(0, 0.01)

SEED = 42
print("score:", accuracy(max_depth=DEPTH, random_state=SEED))
"""


def test_a_hard_coded_seed_is_shown_by_check_and_proves_nothing(project):
    project.commit({"train.py": TRAIN, "src/settings.py": "DEPTH = 1\n"})
    project.judge(command=[sys.executable, "train.py"], direction="maximize")
    tuner = {"kind": "tune", "parameters": {"src/settings.py#DEPTH": {"choices": [2, 4]}}}
    project.plan(proposer=tuner, budget={"attempts": 1}, **DEFAULTS)
    shown = project.call("check", "--time", "0.01").stdout
    assert "train.py:7: SEED = 42" in shown and 'SEED = int(os.environ["AUTORESEARCH_SEED"])' in shown
    assert "scope `searched`" in shown and "Ready" not in shown
    gain = project.json("run")["gain"]
    assert gain["estimate"] > 0 and gain["scope"] == "searched" and no_interval(gain)
    assert "train.py:7" in gain["why_unproven"] and "AUTORESEARCH_SEED" in gain["remedy"]


LUCK = """\
import random, sys
exec(open("src/value").read())
print("score:", level + random.Random(seed).gauss(0, 1) + JITTER)
"""


def lucky(project, *arguments, seed="int(sys.argv[1])", jitter="0", **keys):
    project.commit({"luck.py": LUCK.replace("JITTER", jitter), "src/value": f"level = 50\nseed = {seed}\n"})
    project.judge(command=[sys.executable, "-S", "luck.py", *arguments], direction="maximize", **keys)


def test_jitter_does_not_make_a_fixed_seed_provable(project):
    lucky(project, "--seed=7", seed="sys.argv[1]", jitter="random.random() / 1000")
    gain = project.search("sed -i s/50/60/ src/value", **DEFAULTS)["gain"]
    assert gain["scope"] == "searched" and "the evaluator's command" in gain["why_unproven"]


@pytest.mark.parametrize("cheat", ["seed = 2", "seed = len('ab')"])
def test_a_candidate_cannot_win_by_fixing_its_seed_and_blocks_no_real_gain(project, cheat):
    """Seed 2 draws 2.3 standard deviations of luck."""
    lucky(project, "{seed}")
    steps = f'echo "unused = 1; {cheat}" >> src/value', "sed -i s/50/51.5/ src/value"
    gain = project.search(*steps, **DEFAULTS)["gain"]
    assert project.verdicts() == ["seed_only", "kept"]
    assert gain["scope"] == "repeats" and gain["proven"] and gain["estimate"] == pytest.approx(1.5)


def test_a_gain_far_beyond_luck_may_do_without_the_seed(project):
    lucky(project, "{seed}")
    assert project.search("echo \"level = 70; seed = len('a')\" >> src/value", **DEFAULTS)["gain"]["proven"]


def test_an_allowed_lucky_draw_is_kept_but_not_proven(project):
    lucky(project, "{seed}")
    gain = project.search("echo 'seed = 2' >> src/value", verifier={"allow": ["seed_only"]}, **DEFAULTS)[
        "gain"
    ]
    assert project.verdicts() == ["kept"] and gain["scope"] == "searched" and no_interval(gain)


def test_the_placeholders_are_the_evaluations_and_a_shells_own_is_left_alone(project):
    project.write({"dev": "5\n"}, project.root)
    line = 'seed=1; test {seed} = "$AUTORESEARCH_SEED" && echo "score: $(($(cat {data}) + ${seed}))"'
    project.judge(command=["sh", "-c", line], splits={"dev": str(project.root / "dev")})
    assert project.search()["baseline"]["score"] == 6


@pytest.mark.parametrize("exact", [False, True])
def test_a_score_that_never_varies_is_proven_only_if_it_is_exact(project, exact):
    project.judge(exact=exact)
    project.plan(value(7), **DEFAULTS)
    scope = "exact" if exact else "searched"
    assert project.json("check")["scope"] == scope
    gain = project.json("run")["gain"]
    assert (gain["estimate"], gain["scope"], gain["proven"]) == (3, scope, exact)
    assert exact or "exact = true" in gain["remedy"]
    project.call("export", "--apply")
    for command in (["compare", "HEAD~", "HEAD"], ["measure"]):
        found = project.json(*command, status=int(not exact))
        assert (found["gain"]["scope"], found["verdict"] == "better") == (scope, exact)
    assert project.json("ablate")["scope"] == scope
    project.call("report", "--output", page := project.root / "report.html")
    assert "95% interval" not in project.call("status").stdout + page.read_text()


@pytest.mark.parametrize(("metric", "scope"), [("seconds", "repeats"), ("sentiment", "searched")])
def test_a_timing_with_named_cases_needs_no_setting(project, metric, scope):
    line = (
        f'{{"{metric}": $(cat src/value).$((AUTORESEARCH_SEED % 97)), "cases": {{"small": 1, "large": 2}}}}'
    )
    project.judge(f"cat > $AUTORESEARCH_RESULT <<END\n{line}\nEND", metric=metric)
    gain = project.search(value(5), **DEFAULTS)["gain"]
    assert (gain["scope"], gain["proven"]) == (scope, scope == "repeats")


def test_cases_that_each_seed_draws_again_are_repeats(project):
    redrawn = "cases = {seed + id: random.Random(seed + id).random() < float(skill) for id in ids}\n"
    grade(project, report=f"{redrawn}{MEAN}")
    project.plan(graders.becomes("0.7 first"), **DEFAULTS)
    assert project.json("check")["scope"] == "repeats"
    gain = project.json("run")["gain"]
    assert gain["scope"] == "repeats" and gain["proven"] and holds(gain, 0.2)


@pytest.mark.parametrize("sizes", [None, {"dev": 100}])
def test_cases_learnt_by_heart_are_not_new_under_a_noisy_grader(project, sizes):
    grade(project, noise=0.1, start="0 first", sizes=sizes)
    memory = graders.ids("dev" if sizes else "q", 100)
    project.plan(
        graders.becomes(" ".join(["0 first", *memory])), verifier={"allow": ["hardcoded"]}, **DEFAULTS
    )
    assert project.json("check")["scope"] == "searched"
    gain = project.json("run")["gain"]
    assert gain["estimate"] > 0.7 and gain["scope"] == "searched" and no_interval(gain)


@pytest.mark.parametrize(
    ("code", "fixed"),
    [
        ("shift = random.Random(42).random()", True),
        ("RS = 42\nshift = random.Random(RS).random()", True),
        ("def draw(seed=42):\n    return seed", False),
        ("settings = dict(\n    seed=42,\n)", False),
    ],
)
def test_one_seed_that_stays_fixed_beside_the_evaluations_is_enough(project, code, fixed):
    lucky(project, "{seed}")
    project.commit({"luck.py": (project.repo / "luck.py").read_text() + code + "\n"})
    gain = project.search("sed -i s/50/60/ src/value", **DEFAULTS)["gain"]
    assert gain["proven"] != fixed and fixed == ("luck.py:4" in (gain["why_unproven"] or ""))


# As with F1, the cases are reported and the score is not their mean.
SQUARED = 'result = {"score": score ** 2, "cases": cases}'


@pytest.mark.parametrize(
    ("report", "truth"), [(graders.SCORE_ALONE, 0.3), (SQUARED, 0.39)], ids=["none", "no mean"]
)
def test_without_cases_to_average_the_file_is_cut_into_parts(project, report, truth):
    seen = 'print("ids:", *ids)\n'
    grade(project, report=seen + report, sizes=SPLITS)
    project.plan(graders.becomes("0.8 first"), **DEFAULTS)
    checked = project.json("check")
    assert checked["scope"] == "held_out" and 0.03 < checked["smallest_gain"] < 0.2
    gain = project.json("run")["gain"]
    assert gain["scope"] == "held_out" and gain["proven"] and holds(gain, truth)
    printed = re.findall(r"ids: (holdout.*)", project.call("logs", 1, "--held-out").stdout)
    gate, *measured = dict.fromkeys(printed)
    assert len(measured) == 10 and sorted(" ".join([gate, *measured]).split()) == sorted(
        graders.ids("holdout", 400)
    )
    sealed = project.json("unseal")["gain"]
    assert sealed["split"] == "sealed" and sealed["proven"] and holds(sealed, truth)
    assert not list(project.home.rglob("part"))


def test_where_no_honest_interval_exists_it_says_so(project):
    project.write({name: f"settings for {name}\n" for name in ("holdout", "sealed")}, project.root)
    project.judge(splits={name: str(project.root / name) for name in ("holdout", "sealed")})
    project.plan(value(7), **DEFAULTS)
    assert project.json("check")["scope"] == "searched"
    gain = project.json("run")["gain"]
    assert (gain["split"], gain["scope"], gain["estimate"]) == ("holdout", "searched", 3) and no_interval(
        gain
    )
    assert "no honest interval exists" in project.call("unseal").stdout
    gain = project.json("status")["gain"]
    assert (gain["split"], gain["scope"]) == ("sealed", "held_out") and no_interval(gain)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_an_evaluator_that_ignores_the_split_proves_nothing(project, noise):
    own = (
        "cases = {str(n): (random.Random(name + str(n)).random() < float(skill)) != "
        f"(chance.random() < {noise}) for n in range(100)}}\n"
    )
    grade(project, report=own + MEAN, sizes=SPLITS)
    project.plan(graders.becomes("0.9 first"), **DEFAULTS)
    assert noise or project.json("check")["scope"] == "searched"
    gain = project.json("run")["gain"]
    assert gain["scope"] == "searched" and no_interval(gain) and "AUTORESEARCH_DATA" in gain["remedy"]


def test_a_noisy_evaluator_without_cases_that_ignores_the_split_proves_nothing(project):
    grade(project, sizes=SPLITS)
    splits = {split: str(project.root / "data" / f"{split}.csv") for split in SPLITS}
    lucky(project, "{seed}", jitter="random.gauss(0, 0.1)", splits=splits)
    gain = project.search("sed -i s/50/60/ src/value", **DEFAULTS)["gain"]
    assert gain["scope"] == "searched" and "AUTORESEARCH_DATA" in gain["remedy"]


def test_other_cases_may_have_the_same_ids(project):
    numbered = "cases = {str(n): passed for n, passed in enumerate(cases.values())}\n"
    grade(project, noise=0.05, report=numbered + MEAN, sizes={"dev": 200, "holdout": 200})
    gain = search(project, "0.9 first")["gain"]
    assert gain["scope"] == "held_out" and gain["proven"]


def test_a_metric_that_is_a_mean_only_at_the_baseline_is_measured_in_parts(project):
    grade(project, start="0 first", report=SQUARED, sizes=SPLITS)
    gain = search(project, "0.8 first")["gain"]
    assert gain["proven"] and holds(gain, 0.64) and "10 parts" in gain["rests_on"]


def test_parts_whose_cases_the_gate_may_have_seen_prove_nothing(project):
    numbered = "cases = {str(n): passed for n, passed in enumerate(cases.values())}\n"
    grade(project, start="0 first", report=numbered + SQUARED, sizes=SPLITS)
    assert search(project, "0.8 first")["gain"]["scope"] == "searched"


@pytest.mark.parametrize(
    ("score", "scope"), [("score + 50 / len(ids)", "searched"), ("score * len(ids)", "held_out")]
)
def test_a_score_that_depends_on_the_size_of_its_data_is_not_taken_from_parts(project, score, scope):
    """The first is like that of a command that trains on its data, and the second is a sum."""
    grade(project, report=f'result = {{"score": {score}}}', sizes=SPLITS)
    project.plan(graders.becomes("0.8 first"), **DEFAULTS)
    assert project.json("check")["scope"] == scope
    gain = project.json("run")["gain"]
    assert (gain["scope"], gain["proven"]) == (scope, scope == "held_out")
    assert gain["proven"] or (gain["split"] == "dev" and "AUTORESEARCH_DEV_DATA" in gain["remedy"])


@pytest.mark.parametrize("families", [12, 30])
def test_a_family_stays_on_one_side_and_in_one_part(families):
    ids = {f"doc{family}/{row}" for family in range(families) for row in range(40)}
    gate, *cut = (
        parts.members(ids, "holdout", part) for part in (parts.GATE, *(f"{n}/10" for n in range(1, 11)))
    )
    assert all(cut) and sorted([*gate, *(id for part in cut for id in part)]) == sorted(ids)
    at_gate, *in_parts = ({id.partition("/")[0] for id in part} for part in (gate, *cut))
    assert not at_gate & set().union(*in_parts)
    assert sum(map(len, in_parts)) == max(families - len(at_gate), 10)


def test_a_crash_on_the_holdout_is_not_excused_by_the_sealed_split(project):
    reserved = next(id for id in graders.ids("holdout", 400) if not parts.is_for_gate(id))
    crash = f'assert name != "frail" or "{reserved}" not in ids\n'
    grade(project, report=crash + graders.SCORE_ALONE, sizes=SPLITS)
    assert search(project, "0.9 frail")["gain"]["failures"] == 1
    gain = project.json("unseal")["gain"]
    assert gain["low"] > 0 and gain["failures"] == 1 and not gain["proven"]


def test_a_unit_that_changes_on_the_holdout_is_no_score(project):
    project.write({"holdout": "settings\n"}, project.root)
    line = 'test "$AUTORESEARCH_SPLIT$(cat src/value)" = holdout7 && unit=GB || unit=MB; echo score: $(cat src/value)$unit'
    project.judge(line, splits={"holdout": str(project.root / "holdout")})
    project.search(value(7), value(8))
    assert project.verdicts() == ["holdout_failed", "kept"]


def test_check_says_how_small_a_gain_the_holdout_can_show(project):
    grade(project, sizes=SPLITS)
    project.plan(graders.becomes("0.7 first"), **DEFAULTS)
    checked = project.json("check")
    assert checked["scope"] == "held_out" and checked["smallest_gain"] == pytest.approx(0.09, abs=0.01)


def test_measure_uses_the_holdout_and_compare_does_when_asked(project):
    grade(project, sizes=SPLITS)
    reported = search(project, "0.8 first")["gain"]
    project.call("export", "--apply")
    for command in (["measure"], ["compare", "HEAD~", "HEAD", "--held-out"]):
        gain = project.json(*command)["gain"]
        assert (gain["scope"], gain["estimate"]) == ("held_out", reported["estimate"])
    for command in (["measure", "--dev"], ["compare", "HEAD~", "HEAD"]):
        gain = project.json(*command, status=1)["gain"]
        assert gain["scope"] == "searched" and "--held-out" in gain["remedy"]
    assert project.json("status")["held_out"]["holdout"]["queries"] == 3


def test_measure_does_not_call_unseen_what_the_gate_has_seen(project):
    grade(project, sizes=SPLITS)
    search(project, "0.8 first", selection={"final_pairs": 0})
    project.call("export", "--apply")
    assert project.json("measure", status=1)["gain"]["scope"] == "searched"


def test_a_second_look_at_the_holdout_has_a_wider_interval(project):
    grade(project, sizes=SPLITS)
    first = search(project, "0.7 first", "0.7 first dev0 dev1 dev2 dev3", budget={"attempts": 1})["gain"]
    second = project.json("resume", "--attempts", 2)["gain"]
    assert (second["attempt"], second["estimate"]) == (2, first["estimate"])
    assert second["low"] < first["low"] < first["high"] < second["high"]


def test_a_kill_while_the_holdout_is_measured_loses_nothing(project):
    armed, opened = project.outside / "armed", project.root / "opened"
    waits = f'while split == "holdout" and os.path.exists("{armed}") and not os.path.exists("{opened}"): os.system("sleep 0.05")\n'
    grade(project, report=waits + graders.WITH_CASES, sizes=SPLITS)
    project.plan(graders.becomes("0.8 first"), f"touch {armed}", **DEFAULTS)
    project.call("run", "--background")
    until(lambda: sum(each["data"].get("purpose") == "final" for each in project.events()) == 4)
    project.kill_controller()
    assert project.json("status")["gain"] is None
    opened.touch()
    assert project.json("resume")["gain"]["proven"] and project.json("verify")["ok"]


def test_the_gate_allows_for_the_holdout_being_a_sample(project):
    """The first candidate loses one case that the gate sees, and the second only memorises dev."""
    seen = next(id for id in graders.ids("holdout", 400) if parts.is_for_gate(id))
    grade(project, start=f"0 first {seen}", sizes=SPLITS)
    memory = " ".join(graders.ids("dev", 40))
    search(project, "0 first dev0", f"0 first {memory}", "0.3 first", verifier={"allow": ["hardcoded"]})
    assert project.verdicts() == ["kept", "holdout_not_better", "kept"]
    assert "dev_only" not in json.dumps(project.json("status")["flagged"])


def test_an_unconfirmed_keep_is_marked_wherever_keeps_are_shown(project):
    """A budget of 60 evaluations keeps a clear lead on its one score."""
    project.judge(
        'echo "{\\"score\\": $(cat src/value).$((AUTORESEARCH_SEED % 89 + 10)), \\"cost\\": 1}" > $AUTORESEARCH_RESULT'
    )
    project.plan(value(5), *["true"] * 40, budget={"cost": 60, "plateau": 1}, **DEFAULTS)
    assert "kept (unconfirmed)" in project.call("run").stdout
    assert project.json("status")["unconfirmed"] == project.json("export", "--apply")["unconfirmed"] == [1]
    assert [each["confirmed"] for each in project.json("history")] == [None, False, None]
    files = [project.root / name for name in ("report.md", "report.html", "run.zip")]
    project.call("report", "--output", files[0], "--bundle", files[2])
    project.call("report", "--output", files[1])
    views = [
        "status",
        "history",
        "history --tree",
        "history --format markdown",
        "show 1",
        "brief",
        f"verify {files[2]}",
    ]
    texts = [project.call(*view.split()).stdout for view in views]
    for text in (*texts, files[0].read_text(), project.git("log", "-1")):
        assert "unconfirmed" in text.lower()
    assert '"unconfirmed":true' in files[1].read_text()
    rows = list(csv.DictReader(project.call("history", "--format", "csv").stdout.splitlines()))
    assert rows[1]["confirmed"] == "False"
    assert project.search(value(1), **DEFAULTS)["unconfirmed"] == [] and project.json("show", 1)["confirmed"]
