"""Reading a curve from what trainers print, and the rule that stops a run."""

import pytest
from pydantic import ValidationError

from autoresearch.config.evaluator import Evaluator
from autoresearch.evaluation import results
from autoresearch.evaluation.curves import Rival, Watcher

STEPS = range(10, 210, 10)
PLAIN = "step {step} val_loss {value}\n"


def evaluator(**keys):
    table = {"name": "e", "command": ["train"], "metric": "val_loss", "direction": "minimize"}
    return Evaluator.model_validate(table | {"stop_early": True} | keys)


def falling(step):
    return 1 + 50 / step


def curve(shape, form=PLAIN, steps=STEPS, **keys):
    watcher = Watcher(evaluator(**keys))
    printed = "".join(form.format(step=step, value=shape(step)) for step in steps).encode()
    for start in range(0, len(printed), 7):  # so that numbers are cut in two
        watcher.feed(printed[start : start + 7], True)
    watcher.feed(b"", True)
    return watcher.curve


def stopped_at(shape, best=(falling,), form=PLAIN, steps=STEPS, best_form=PLAIN, best_steps=STEPS, **keys):
    watcher = Watcher(
        evaluator(**keys), Rival(3, [curve(each, best_form, best_steps, **keys) for each in best])
    )
    for step in steps:
        watcher.feed(form.format(step=step, value=shape(step)).encode(), False)
        if watcher.objection:
            return step
    return None


@pytest.mark.parametrize(
    "form",
    [
        PLAIN,
        "step {step} train_loss 9.5 val_loss {value} lr 0.001\r\n",
        "step {step}: train loss 9.5, val loss {value}\n",
        "step:{step}/200 val_loss:{value} train_time:9ms step_avg:3.1ms\n",
        "INFO:root:\x1b[1miter={step}\x1b[0m, VAL_LOSS={value}\n",
        '{{"global_step": {step}, "val_loss": {value}}}\n',
        "{{'val_loss': {value}, 'epoch': {step}.0}}\n",
        "Epoch {step}/200\n\r9/9 - 1s 2ms/step - loss: 9.5 - val_loss: {value}\n",
        "\rEpoch {step}: 100%|##| 9/9 [00:01<00:00, 9.1it/s, v_num=0, val_loss={value}]",
        "epoch 1 | step {step} | val_loss {value} | best val_loss 0.1\n",
        "epoch {step} step 1 val_loss {value}\nepoch {step} step 2 val_loss 9.5\n",
    ],
)
def test_a_trainers_log_gives_its_curve(form):
    assert curve(falling, form).points == [(step, falling(step)) for step in STEPS]


def test_a_pattern_gives_a_curve_and_other_logs_give_none():
    assert curve(falling, "step {step} got {value}\n", pattern=r"got (\S+)").points[0] == (10, 6)
    for form in ("val_loss {value}\n", "step {step} loss {value}\n", "step {step} " + "x" * 4200 + PLAIN):
        assert curve(falling, form, STEPS[:5]) is None


def test_a_long_curve_is_thinned():
    points = curve(falling, steps=range(1, 3000)).points
    assert len(points) < 300 and points[-1][0] > 2900


def test_the_last_value_is_the_score_and_the_key_changes_no_other_evaluator():
    log = "step 1 val_loss 3.5 lr 0.1\nstep 2 val_loss 3.21 lr 0.1\n"
    found = results.in_text(evaluator(), log)
    assert (found.score, found.unit, evaluator().pick) == (3.21, "", "last")
    assert results.in_text(evaluator(), log + "step 3 val_loss nan\n").score is None
    plain = evaluator(stop_early=False)
    assert results.in_text(plain, log).score is None
    assert plain.model_dump(exclude_defaults=True).keys() == {"name", "command", "metric", "direction"}
    with pytest.raises(ValidationError, match="stop_early"):
        evaluator(metric="@wall")


@pytest.mark.parametrize(
    ("shape", "step"),
    [
        (lambda step: 9, 40),  # not in the warm-up
        (lambda step: "nan", 40),
        (lambda step: falling(min(step, 60)), 110),
        (falling, None),
        (lambda step: falling(0.8 * step), None),
        (lambda step: 9 if step < 40 else falling(step), None),
        (lambda step: 9 if step == 100 else falling(step), None),
    ],
)
def test_only_a_run_that_is_clearly_behind_is_stopped(shape, step):
    assert stopped_at(shape) == step


def test_the_direction_counts():
    rising = (lambda step: -falling(step),)
    assert stopped_at(lambda step: -9, rising, direction="maximize") == 40
    assert stopped_at(lambda step: 9, rising, direction="maximize") is None


def test_noise_and_overfitting_are_allowed_for():
    assert stopped_at(lambda step: 1.2, [lambda step: 1.0]) == 40
    assert stopped_at(lambda step: 1.2, [lambda step: 0.9, lambda step: 1.1]) is None
    assert stopped_at(lambda step: 1.2, [lambda step: 1.0 if step < 150 else 1.3]) is None


def test_a_longer_run_is_compared_at_the_same_share_of_its_steps():
    slow, steps, own = (
        lambda step: falling(step / 3),
        range(10, 610, 10),
        "step {step}/600 val_loss {value}\n",
    )
    assert stopped_at(slow, steps=steps)
    assert not stopped_at(slow, form=own, steps=steps, best_form=own.replace("600", "200"))


def test_the_warm_up_starts_at_a_checkpoint():
    steps = range(9010, 9210, 10)
    assert stopped_at(lambda step: 9, steps=steps, best_steps=steps) == 9040


def test_a_run_is_not_stopped_on_another_counter_or_on_output_that_arrives_at_its_end():
    assert stopped_at(lambda step: 9, form="epoch {step} val_loss {value}\n") is None
    watcher = Watcher(evaluator(), Rival(0, [curve(falling)]))
    watcher.feed("".join(PLAIN.format(step=step, value=9) for step in STEPS).encode(), True)
    assert not watcher.objection


def test_a_coarse_curve_is_not_compared_at_its_first_point():
    steps = range(50, 250, 50)
    assert stopped_at(lambda step: falling(step) + 0.01, steps=steps, best_steps=steps) is None
