from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from autoresearch.reports.chart import ABOVE, BELOW, Chart, labels


def chart(accepted, others=(), noise=None):
    scores = [
        (n, "kept" if n < len(accepted) else "rejected", each) for n, each in enumerate((*accepted, *others))
    ]
    return Chart(scores, range(len(accepted)), noise)


def extent(label):
    length = 7 * len(label.text) / 6.2  # in hundredths of the plot
    left = label.x - length * {"start": 0, "middle": 0.5, "end": 1}[label.anchor]
    return left, left + length


def test_outliers_leave_the_scale_and_do_not_flatten_it():
    drawn = chart([10, 9, 8], [10.5, 1e9, 1e12, 500, -1e6, None])
    assert drawn.keeps[-1].y - drawn.keeps[0].y > 50
    assert [dot.y for dot in drawn.others[1:]] == [ABOVE, ABOVE, ABOVE, BELOW] and 0 < drawn.others[0].y < 20
    assert [dot.attempt for dot in drawn.unscored] == [8]


def test_a_baseline_that_is_the_outlier_gets_a_logarithmic_scale():
    drawn = chart([5000, 2, 1], [0, -3])
    assert drawn.scale.logarithmic and drawn.keeps[2].y - drawn.keeps[1].y > 5
    assert [text for _, text in drawn.scale.ticks()] == ["1", "10", "100", "1000", "10000"]


def test_without_a_keep_the_usual_scores_set_the_scale():
    drawn = chart([10], [10.1, 10.2, 10.3, 900])
    assert drawn.keeps[0].y - drawn.others[2].y > 50 and drawn.above == 1


def test_the_band_is_two_deviations_on_each_side_of_the_best():
    drawn = chart([10, 8], noise=0.25)
    assert {y for _, y in drawn.band()} == {drawn.scale.place(each) for each in (10.5, 9.5, 8.5, 7.5)}
    assert not chart([10, 8]).band()


def test_the_best_so_far_never_runs_backwards():
    drawn = Chart([(0, "baseline", 3), (1, "kept", 1), (2, "kept", 2)], [0, 2, 1], None)
    assert [x for x, _ in drawn.steps()] == sorted(x for x, _ in drawn.steps())


def test_labels_of_a_crowd_do_not_overlap():
    named = labels(chart([1000 - n for n in range(500)]).keeps, 620, 300)
    assert [each.text for each in named[:2]] == ["#499 · 501", "baseline · 1000"] and len(named) > 4
    for one, other in combinations(named, 2):
        (left, right), (other_left, other_right) = extent(one), extent(other)
        assert right < other_left or other_right < left or abs(one.y - other.y) > 5


def test_a_label_steps_aside_for_the_next_keep():
    def anchor(scores):
        named = labels(chart(scores, [10] * 60).keeps, 620, 300)
        return next(each.anchor for each in named if each.text.startswith("#30 "))

    early = [10] * 30
    assert anchor([*early, 5, 5, 5, 5, 5, 5, 5, 5, 0]) == "middle"
    assert anchor([*early, 5, 4.3, 4.3, 4.3, 4.3, 4.3, 4.3, 4.3, 0]) != "middle"


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(finite, min_size=1, max_size=4), st.lists(finite, max_size=4), st.none() | st.floats(0, 1e200)
)
def test_any_scores_can_be_drawn(accepted, others, noise):
    drawn = chart(accepted, others, noise)
    assert all(0 <= y <= 100 for _, y in (*drawn.steps(), *drawn.band()))
    assert all(0 <= dot.y <= 100 for dot in drawn.keeps)
    names = [text for _, text in drawn.scale.ticks()]
    assert len(set(names)) == len(names) > 0
