"""The typed view of an outer run's stored battery."""

import dataclasses
import json

from autoresearch.meta.frozen import FrozenBattery, InnerOrder
from autoresearch.meta.settings import Inner
from autoresearch.meta.start import evaluator_of_battery
from autoresearch.util import files

EVALUATOR = {"spec": {}, "pins": {}, "digest": "d", "version": 1, "environment": {}}
EVALUATOR |= {"source": None, "time": 0, "originals": {}}
TASK = {"name": "toy", "left_out": False, "scale": 20, "alone": False, "checkout": "/toy", "path": "a.toml"}
TASK |= {"commit": "c", "tree": "t", "links": "l", "objective": {"goal": "Win."}, "evaluator": EVALUATOR}
STORED = {"identity": "i", "path": "b.toml", "tasks": [TASK], "inner": Inner().model_dump(), "hidden": ["/x"]}


def test_a_battery_is_stored_as_it_was_loaded():
    battery = FrozenBattery.load(STORED)
    assert (battery.inner.budget.time, battery.tasks[0].evaluator.digest) == (1800, "d")
    assert files.canonical(battery.dump()) == files.canonical(STORED)


def test_the_digest_is_of_what_was_stored_even_if_this_release_would_refuse_it():
    inner = {"seeds": 1000, "unknown": 1}
    expected = files.digest([[["toy", False, 20, "t", "l", {"goal": "Win."}, "d"]], inner])
    assert evaluator_of_battery(STORED | {"inner": inner}).digest == expected


def test_an_order_survives_json_with_a_path_that_is_not_unicode():
    evaluator = FrozenBattery.load(STORED).tasks[0].evaluator
    order = InnerOrder({}, "/\udcff/a.toml", "/\udcff", "c", evaluator, "l", {"skills": []})
    assert InnerOrder.load(json.loads(json.dumps(dataclasses.asdict(order)))) == order
