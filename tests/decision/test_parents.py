from collections import Counter

import pytest

from autoresearch.decision import parents, plateau
from autoresearch.decision.case_results import Scored
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.record import events
from tests.decision.states import Run

ARCHIVE = {"strategy": "archive"}


def test_by_default_an_attempt_starts_from_the_best():
    run = Run()
    assert parents.choose(run.state) is None
    best = run.baseline(1).keep(2)
    run.reject(1.5)
    run.crash()
    assert parents.choose(run.state) is best


def test_a_crash_is_repaired_only_so_many_times_in_a_row():
    run = Run(search={"repairs": 2}).baseline(1)
    chosen = []
    for _ in range(5):
        chosen.append(run.crash(parents.choose(run.state)).parent)
    assert chosen == [0, 1, 2, 0, 4]


def test_a_broken_rule_is_never_repaired():
    run = Run(search={"repairs": 2}).baseline(1)
    run.decide(run.candidate(None), "failed", "altered_tree")
    run.decide(run.propose(), "refused", "protected")
    assert parents.choose(run.state).number == 0


def test_a_submission_and_a_proposer_that_reads_no_brief_get_no_repair():
    tuned = Run(search={"repairs": 1}, start={"capabilities": {"proposer": {"reads_brief": False}}})
    submitted = Run(search={"repairs": 1})
    for run in (tuned, submitted):
        run.baseline(1).crash()
    submitted.add(events.Submitted("mine", 0, "worktree"))
    assert parents.choose(tuned.state).number == parents.choose(submitted.state).number == 0


def test_the_archive_holds_each_stored_tree_whose_only_fault_is_its_score():
    run = Run(search=ARCHIVE).baseline(5)
    valid, pruned = run.reject(4), run.reject(3)
    run.reject(9, "holdout_worse")
    run.crash()
    run.add(events.Pruned([pruned.tree]))
    run.candidate(4)
    assert parents.archive(run.state) == [run.state.best, valid]


def test_a_parent_weighs_more_with_a_better_score_and_fewer_children():
    run = Run(search=ARCHIVE).baseline(5)
    low, high, explored = run.reject(1), run.reject(4), run.reject(4)
    run.reject(0, parent=explored)
    least, most, halved = parents.weights(run.state, [low, high, explored])
    assert least < halved == most / 2


def test_the_draw_follows_the_seed_and_often_returns_to_the_best():
    def draw(seed):
        run = Run(search=ARCHIVE, seed=seed).baseline(5)
        for score in (1, 2, 3, 4):
            run.reject(score)
        return parents.choose(run.state).number

    drawn = list(map(draw, range(100)))
    counts = Counter(drawn)
    assert drawn[:10] == list(map(draw, range(10))) and 25 <= counts[0] <= 50 and counts[4] > 5 * counts[1]


def chosen(prepare, **objective):
    """How often each attempt is the next parent, on 60 seeds."""
    runs = [Run(seed=seed, budget={"attempts": 200}, **objective) for seed in range(60)]
    for run in runs:
        prepare(run)
    return Counter(parents.choose(run.state, run.cases).number for run in runs)


def waiting(*streaks):
    """A keep after each streak of rejections but the last."""

    def prepare(run):
        run.baseline(0)
        for number, streak in enumerate(streaks):
            if number:
                run.keep(number)
            for _ in range(streak):
                run.reject(-1)

    return prepare


def repeating(run):
    run.baseline(5)
    for tree in "ababa":
        attempt = run.propose(tree=tree)
        run.measure(MeasurementRequest(attempt.number, "search", attempt.number, 0, 0), 4)
        run.decide(attempt, "rejected", "not_better")


def test_a_long_wait_is_a_plateau_unless_gains_always_took_that_long():
    assert chosen(waiting(19)).keys() == {0}
    assert 20 <= chosen(waiting(20))[0] <= 40
    assert chosen(waiting(9, 29)).keys() == {10}
    later = chosen(waiting(9, 30))
    assert len(later) > 10 and min(later) == 10


def test_a_proposer_that_repeats_itself_is_on_a_plateau_at_once():
    counts = chosen(repeating)
    assert counts.keys() == {0, 1, 2} and 8 <= counts[0] <= 22


@pytest.mark.parametrize(
    "settings",
    [
        {"search": {"strategy": "best"}},
        {"start": {"capabilities": {"proposer": {"draws_points": True}}}},
        {"policy": {"max_edits": 1}},
    ],
)
def test_the_strategy_best_the_tuner_and_a_limit_on_edits_stay_with_the_best(settings):
    assert chosen(repeating, **settings).keys() == {0}


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_an_attempt_leads_on_the_cases_that_nothing_does_better(direction, sign):
    def scored(**cases):
        return Scored(sign * sum(cases.values()), {id: sign * value for id, value in cases.items()})

    run = Run({"direction": direction}).baseline(scored(a=5, b=5, c=9))
    others = [run.reject(each) for each in (scored(a=7, b=6, c=2), scored(a=6, b=6, c=2), scored(a=5, new=9))]
    assert plateau.leads(run.state, others, run.cases) == {1: ["a", "b"], 2: ["b"]}


def test_on_a_plateau_an_old_attempt_is_a_parent_only_for_its_cases():
    def prepare(run):
        run.baseline(Scored(4, {"a": 2, "b": 2}))
        run.reject(Scored(3, {"a": 1, "b": 2}))
        run.reject(Scored(3, {"a": 3, "b": 0}))
        run.keep(Scored(9, {"a": 2, "b": 7}))
        for _ in range(20):
            run.reject(Scored(8, {"a": 2, "b": 6}))

    counts = chosen(prepare)
    assert 5 <= counts[2] <= 15 and not counts[0] and not counts[1]
