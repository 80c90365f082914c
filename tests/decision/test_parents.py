from collections import Counter

from autoresearch.decision import parents
from autoresearch.record import events
from tests.decision.states import Run

ARCHIVE = {"strategy": "archive"}


def test_by_default_every_attempt_starts_from_the_best():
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
