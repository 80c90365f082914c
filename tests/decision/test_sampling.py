"""The interval on a sample of cases, and short versions of scripts/simulate_proof.py."""

import math
import random
import statistics

import pytest

import simulate_proof as study
from autoresearch.config import timing
from autoresearch.datasets import parts
from autoresearch.decision import sampling
from autoresearch.decision.sampling import Average, ByCase, Scored
from autoresearch.rules.cheating import seeds
from simulate_proof import Task

CASES = {"a": 1.0, "b": 1.0, "c": 0.0}


@pytest.mark.parametrize(
    ("score", "cases", "average"),
    [
        (2 / 3, CASES, Average(1)),
        (0.67, CASES, Average(1)),
        (66.7, CASES, Average(100)),
        (2, CASES, Average(3)),
        (0.333, CASES, Average(-1, 1)),
        (1, CASES, Average(-3, 3)),
        (4, {"a": 2, "b": 8}, Average(1, geometric=True)),
        (0.8, CASES, None),
        (0.6701, CASES, None),
        (0.5, {}, None),
    ],
)
def test_how_a_score_follows_from_its_cases(score, cases, average):
    assert sampling.average_of([Scored(score, cases)]) == average


def compared(*rounds, minimize=False):
    """Each round has the values of the newer tree and of the older."""
    pairs = [
        tuple(
            Scored(statistics.fmean(side), {f"q{n}": each for n, each in enumerate(side)}) for side in sides
        )
        for sides in rounds
    ]
    return ByCase(pairs, parts.groups(pairs[0][0].cases), Average(1), minimize)


def test_it_is_bonett_and_prices_interval_for_paired_proportions():
    outcomes = [(1, 0)] * 30 + [(0, 1)] * 10 + [(1, 1)] * 160
    random.Random(3).shuffle(outcomes)
    found = compared(tuple(zip(*outcomes, strict=True))).estimate()
    wins, losses = 31 / 202, 11 / 202
    assert (found.mean, found.centre) == pytest.approx((0.1, wins - losses))
    assert found.error == pytest.approx(math.sqrt((wins + losses - (wins - losses) ** 2) / 202), rel=0.05)


@pytest.mark.parametrize(("new", "old"), [(1, 1), (1, 0), (0.4, 0.3)])
def test_cases_that_all_agree_still_give_an_interval_with_a_width(new, old):
    low, high = compared(([new] * 30, [old] * 30)).estimate().bounds(0.05)
    assert low < new - old <= high and high - low > 0.01


def test_luck_that_all_the_cases_of_an_evaluation_share_widens_it():
    chance = random.Random(0)

    def rounds(shared):
        return [([chance.gauss(luck * shared, 1) for _ in range(500)], [0] * 500) for luck in (-1, 0, 1, 0)]

    assert compared(*rounds(1)).estimate().error > 10 * compared(*rounds(0)).estimate().error


def test_a_family_stays_on_one_side_and_a_few_categories_are_no_families():
    gate, reserved = parts.divide([f"t{family}/{n}" for family in range(40) for n in range(5)])
    assert {len(group) for group in gate + reserved} == {5} and len(gate) < len(reserved)
    gate, reserved = parts.divide([f"{kind}/{n}" for kind in ("math", "code") for n in range(50)])
    assert {len(group) for group in gate + reserved} == {1}
    assert parts.divide(["a", "b", "c"]) is None


@pytest.mark.parametrize(
    "task",
    [
        Task(50, 20),
        Task(100, 40),
        Task(50, 20, noisy=True),
        Task(400, 20, family=10),
        Task(200, 20, reports=False),
    ],
    ids=str,
)
def test_no_gain_is_seldom_proven_and_the_interval_holds_the_truth(task):
    found = study.rates(task, 60)
    assert found.proven <= 5 and found.covered >= 90


def test_fifteen_points_on_400_held_out_cases_are_proven():
    found = study.rates(Task(400, 20, gain=0.15), 60)
    assert found.proven >= 80 and found.covered >= 90


@pytest.mark.parametrize("noisy", [False, True])
def test_without_a_holdout_fixed_cases_prove_nothing(noisy):
    found = study.rates(Task(100, 10, gain=0.3, noisy=noisy, holdout=False), 10)
    assert found.fifth_kept == 100 and found.proven == 0


@pytest.mark.parametrize("reports", [True, False])
def test_the_gate_rejects_a_memoriser_and_passes_a_real_gain(reports):
    assert study.rates(Task(100, 5, memorised=1, churn=0, reports=reports), 30).fifth_kept == 0
    assert study.rates(Task(400, 5, gain=0.15, reports=reports), 30).fifth_kept >= 90


@pytest.mark.parametrize(
    ("path", "line", "values"),
    [
        ("a.py", "split(X, random_state=42, stratify=y)", ["42"]),
        ("a.py", "torch.manual_seed(1337); np.random.default_rng(seed=7)", ["1337", "7"]),
        ("a.py", 'parser.add_argument("--seed", type=int, default=0)', ["0"]),
        ("a.yaml", "seed: 3  # fixed", ["3"]),
        ("a.sh", "python train.py --seed 5", ["5"]),
        ("a.rs", "let rng = StdRng::seed_from_u64(9u64);", ["9"]),
        ("a.py", 'seed = int(os.environ.get("AUTORESEARCH_SEED", 42))', []),
        ("a.py", "random.seed(seed + 1)  # seed = 4", []),
        ("a.py", "if seed == 3: x = random.randint(1, 6)", []),
        ("a.sh", "PYTHONHASHSEED=0 python a.py ${AUTORESEARCH_SEED:-0}", []),
    ],
)
def test_hard_coded_seeds(path, line, values):
    assert [each.value for each in seeds.hard_coded(path, line)] == values


@pytest.mark.parametrize(
    ("old", "new", "noisy", "vetoed"),
    [
        ("seed = 42\nrate = 1", "seed = 43\nrate = 2", False, True),
        ("A(random_state=42)", "A(random_state=42)\nB(random_state=42)", True, False),
        ("A()", "B(random_state=0)", False, False),
        ("A()", "B(random_state=0)", True, True),
        ("A(seed)", "def helper(seed=0): ...\nA(helper(seed))", True, False),
    ],
)
def test_a_new_seed_beside_another_edit(old, new, noisy, vetoed):
    assert bool(seeds.new_seed({"a.py": (old, new)}, noisy=noisy)) == vetoed


@pytest.mark.parametrize(
    ("metric", "unit", "is_time"),
    [
        *((name, "", True) for name in ("seconds", "runtime", "p99_ms", "wallTime", "tokens_per_second")),
        ("parse", "ms", True),
        *((name, "", False) for name in ("sentiment", "val_bpb", "time_series_mse", "items", "score")),
    ],
)
def test_what_is_a_timing(metric, unit, is_time):
    assert timing.is_likely(metric, unit) == is_time
