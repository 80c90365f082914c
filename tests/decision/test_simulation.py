"""Short versions of scripts/simulate_selection.py, and single scenarios on the same decision code."""

import random
import statistics

import pytest

import simulate_selection as study
from autoresearch.decision.budget import make_plan
from simulation import Simulation


def simulate(noise, effects, cases=lambda attempt: {}, seed=0, budget=None, target=None, **selection):
    settings = {"selection": selection, "budget": budget or {"attempts": len(effects)}, "target": target}
    settings["verifier"] = {"remeasure": False} if selection.get("rule") == "greedy" else {}
    simulation = Simulation(
        noise, lambda attempt: effects[attempt - 1], seed, settings, cases, strategy="adaptive"
    )
    return simulation.run()


def verdicts(state):
    return [attempt.reason or attempt.verdict for attempt in state.attempts[1:]]


def gaussian(seed, sd=1):
    chance = random.Random(seed)
    return lambda *_: chance.gauss(0, sd)


@pytest.mark.parametrize("noise", ["Gaussian", "heavy-tailed", "skewed", "drifting", "pass/fail, 20 cases"])
@pytest.mark.slow
def test_few_useless_candidates_are_kept_and_at_little_cost(noise):
    false, evaluations, _ = study.useless(30, noise, "confirm")
    assert false <= (0.6 if noise == "Gaussian" else 1.0) and evaluations <= 2.95
    assert study.useless(10, noise, "greedy")[0] > 2


@pytest.mark.slow
def test_real_gains_are_kept_and_the_interval_holds_the_truth():
    (two, some), (three, more) = (study.real(40, "Gaussian", "confirm", size) for size in (2, 3))
    assert two >= 75 and three >= 95 and statistics.fmean(some + more) >= 0.93


@pytest.mark.slow
def test_strict_keeps_nothing_useless_and_still_keeps_large_gains():
    assert study.useless(25, "Gaussian", "strict")[2] <= 5
    assert study.real(10, "Gaussian", "strict", 4)[0] >= 95


@pytest.mark.slow
def test_a_night_of_expensive_evaluations_goes_mostly_to_new_ideas_and_within_its_budget():
    effect = study.NIGHTS["large: 15% +5, 40% 0, 45% -5"]
    greedy = study.settings("greedy", time=90) | {"selection": {"rule": "greedy", "final_pairs": 0}}
    ours, theirs = (
        list(study.simulate(40, "Gaussian", effect, each))
        for each in (study.settings("confirm", time=90), greedy)
    )
    assert all(45 < each.state.used < each.state.evaluations <= 90 and each.state.gain for each in ours)
    assert sum(each.true_gain for each in ours) >= 0.85 * sum(each.true_gain for each in theirs)


@pytest.mark.parametrize(
    ("budget", "pairs"),
    [
        ({"time": 90}, (2, 2, True)),
        ({"time": 1000}, (10, 10, False)),
        ({"time": 90, "attempts": 5}, (10, 10, False)),
    ],
)
def test_pairs_follow_the_budget(budget, pairs):
    made = make_plan(simulate(lambda *_: 0, [0] * 1000, budget=budget | {"plateau": 1}))
    assert (made.max_pairs, made.final_pairs, made.thrifty) == pairs


@pytest.mark.parametrize("sd", [0, 1])
@pytest.mark.parametrize("outlier", [1000, -1000])
@pytest.mark.parametrize("step", range(14))
def test_one_outlier_never_blocks_later_gains(sd, outlier, step):
    noise = gaussian(step, sd)
    state = simulate(lambda _, __, now: noise() + outlier * (now == step), [0] * 14 + [8, 8])
    assert verdicts(state)[-2:] == ["kept", "kept"] and (sd or verdicts(state).count("kept") == 2)


@pytest.mark.parametrize("sd", [0, 1])
@pytest.mark.parametrize("step", range(12))
@pytest.mark.slow
def test_one_outlier_never_blocks_later_gains_on_a_small_budget(sd, step):
    noise = gaussian(step, sd)
    effects = [8, 0, 8, 8, 8] + [0] * 15 + [8] * 70
    state = simulate(lambda _, __, now: noise() + 1000 * (now == step), effects, budget={"time": 90})
    assert verdicts(state)[20:].count("kept") >= 0.9 * len(verdicts(state)[20:]) > 30


@pytest.mark.parametrize("max_pairs", [2, 5])
def test_a_gain_that_every_pair_shows_exactly_is_kept(max_pairs):
    assert (
        verdicts(simulate(lambda _, seed, __: seed % 100, [1000] * 9, max_pairs=max_pairs))[1:]
        == ["kept"] * 8
    )


@pytest.mark.parametrize("time", range(2, 16))
def test_a_tiny_budget_is_not_overshot(time):
    assert simulate(gaussian(0), [5] * 20, budget={"time": time}).evaluations <= time


def test_the_seed_matters_only_if_it_was_seen_to():
    def matters(noise):
        return simulate(noise, [50]).gain.seed_matters

    jitter = gaussian(0, 0.001)
    assert not matters(jitter) and matters(
        lambda attempt, seed, _: random.Random(attempt + seed).gauss(0, 1) + jitter()
    )


@pytest.mark.slow
def test_a_noisy_candidate_on_a_steady_baseline_is_seldom_proven():
    def run(seed):
        noise = gaussian(seed)
        return simulate(lambda attempt, *_: noise() * bool(attempt), [0] * 90, seed=seed, budget={"time": 90})

    assert sum(run(seed).gain.low > 0 for seed in range(100)) <= 5


def test_a_target_at_the_ceiling_is_reached():
    noise = gaussian(0)
    assert (
        simulate(lambda attempt, *_: noise() * (not attempt), [9, 0, 0], target=9).ending.reason == "target"
    )


def test_a_deterministic_evaluator_pays_only_to_show_that_it_is():
    state = simulate(lambda *_: 0, [0, 1e-9, -1, 1, 0] + [-1] * 45)
    assert verdicts(state)[:5] == ["not_better", "kept", "not_better", "kept", "not_better"]
    assert (
        state.evaluations == 51 + 1 + 2 + 1 + 4
    )  # a repeat of the baseline and of each keep, another of the tenfold gain, and two final pairs
    assert state.gain.low == state.gain.high == pytest.approx(1) and not state.gain.seed_matters


def test_noise_that_a_candidate_brings_with_it_is_found():
    kept = 0
    for seed in range(20):
        noise = gaussian(seed)
        kept += verdicts(
            simulate(lambda attempt, *_, noise=noise: noise() * bool(attempt), [0] * 10, seed=seed)
        ).count("kept")
    assert kept <= 2


def test_pairs_share_a_fresh_seed_in_random_order_and_the_final_ones_are_new():
    state = simulate(gaussian(0), [5] * 8)
    samples = [
        entry.event
        for attempt in state.attempts
        for entry in attempt.entries
        if entry.event.kind == "measured"
    ]
    paired = [sample for sample in samples if sample.purpose in ("confirm", "final")]
    pairs = list(zip(paired[::2], paired[1::2], strict=True))
    assert all(one.seed == other.seed and one.attempt != other.attempt for one, other in pairs)
    assert len({one.seed for one, _ in pairs}) == len(pairs)
    assert 0.25 < statistics.fmean(one.attempt > other.attempt for one, other in pairs) < 0.75
    assert not {s.seed for s in samples if s.purpose == "final"} & {
        s.seed for s in samples if s.purpose not in ("final", "echo")
    }


def test_min_gain_applies_to_the_confirmed_gain():
    assert verdicts(simulate(gaussian(0, 0.1), [1, 5], min_gain=3)) == ["below_min_gain", "kept"]


@pytest.mark.parametrize("rule", ["greedy", "confirm"])
@pytest.mark.slow
def test_a_lucky_score_does_not_reach_the_target(rule):
    def reached(effects):
        runs = (simulate(gaussian(seed), effects, seed=seed, target=1, rule=rule) for seed in range(30))
        return sum(state.ending.reason == "target" for state in runs)

    assert reached([0] * 20) == 0 and reached([0, 6, 0]) >= 29


@pytest.mark.parametrize(("rule", "time"), [("greedy", None), ("confirm", None), ("confirm", 90)])
@pytest.mark.slow
def test_a_jittery_case_does_not_veto_but_a_real_loss_does(rule, time):
    def vetoes(loss):
        found = 0
        for seed in range(20):
            noise = gaussian(seed)

            def cases(attempt, noise=noise):
                steady = {f"steady {n}": 100 + noise() for n in range(10)}
                return steady | {"jittery": 100 + 20 * noise(), "hurt": 100 + noise() - loss * attempt}

            budget = {"time": time, "attempts": 90} if time else None
            state = simulate(
                noise, [10] + [-9] * 90 * bool(time), cases, seed, budget, rule=rule, max_case_loss="2%"
            )
            found += verdicts(state)[0] == "case_loss"
        return found

    assert vetoes(0) <= 1 and vetoes(30 if time else 10) == 20


def test_case_losses_are_counted_from_the_baseline_and_a_dropped_case_is_one():
    def cases(attempt):
        return {"a": 100 - 1.5 * attempt} if attempt < 3 else {}

    assert verdicts(simulate(lambda *_: 0, [1, 1, 1], cases, max_case_loss="2%")) == [
        "kept",
        "case_loss",
        "case_loss",
    ]


@pytest.mark.parametrize(
    ("gate", "change", "least", "most"),
    [("not-worse", -3, 0, 0.03), ("not-worse", 0, 0.8, 1), ("better", 0, 0, 0.2), ("better", 3, 0.95, 1)],
)
@pytest.mark.slow
def test_the_holdout_gate_allows_for_noise(gate, change, least, most):
    settings = {"selection": {"holdout_gate": gate, "final_pairs": 0}, "budget": {"attempts": 10}}
    runs = [
        Simulation(gaussian(seed), lambda _: 8, seed, settings, holdout_effect=lambda _: change).run()
        for seed in range(10)
    ]
    gated = [each.verdict for state in runs for each in state.attempts if "holdout" in each.findings]
    assert len(gated) > 90 and least <= gated.count("kept") / len(gated) <= most


@pytest.mark.parametrize("rule", ["confirm", "strict"])
@pytest.mark.slow
def test_workers_keep_as_little_that_is_useless_and_their_gains_add_up(monkeypatch, rule):
    monkeypatch.setattr(study, "WORKERS", 8)
    assert study.useless(12, "Gaussian", rule)[0] <= (0.6 if rule == "confirm" else 0)
    runs = list(
        study.simulate(4, "Gaussian", lambda chance: 6 * (chance.random() < 0.3), study.settings(rule))
    )
    for run in runs:
        real = [
            each for each in run.state.attempts[1:] if run.truth[each.number] > run.truth[each.parent] + 1
        ]
        assert run.true_gain >= 6 * (len(real) - 1) and any(each.merges for each in real)


def test_workers_keep_the_screen_paired_when_only_the_seed_makes_noise():
    settings = {"search": {"workers": 4}, "budget": {"attempts": 12}}
    for seed in range(5):
        state = Simulation(lambda _, seed, __: seed % 1000, lambda _: 5, seed, settings).run()
        assert verdicts(state) == ["kept"] * 12
