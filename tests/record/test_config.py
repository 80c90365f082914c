"""The settings that a run's first event stores become a typed `RunConfig`."""

import pkgutil
from dataclasses import replace

import pytest
from pydantic import ValidationError

from autoresearch.config.capabilities import Capabilities
from autoresearch.config.objective import Budget
from autoresearch.home import RunFolder
from autoresearch.proposers import kinds
from autoresearch.record.config import config_of
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from tests.releases import fixture


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The state of each run of release 0.1.0, by id."""
    root, states = tmp_path_factory.mktemp("release"), {}
    fixture.unpack(fixture.archive_of("0.1.0"), root)
    for tracker in root.glob("home/runs/**/tracker.db"):
        with Record(RunFolder(tracker.parent)) as record:
            states[record.folder.id] = record.state
    return states


@pytest.fixture
def start(runs):
    return runs["008548becf73"].start


def test_every_stored_setting_of_the_first_release_is_kept(runs):
    assert len(runs) == 9
    for state in runs.values():
        config, objective = state.config, state.start.objective
        for name in ("budget", "selection", "search", "policy"):
            assert getattr(config, name).model_dump().items() >= objective[name].items()
        assert (config.goal, config.mutable) == (objective["goal"], objective["mutable"])
        assert config.evaluator_digest == state.start.evaluator["digest"]
        assert config.proposers[""].can == Capabilities(reviews=True, reports_in="file")
        assert config.verifier_can == Capabilities(proposes=False, starts_programs=False)


def test_an_ordinary_run_of_the_first_release(start):
    config = config_of(start)
    assert (config.budget.attempts, config.budget.time, config.proposers[""].settings.kind) == (
        4,
        None,
        "command",
    )
    assert (config.evaluator.metric, config.mutable, config.hidden_paths) == ("score", ["src/**"], [])
    assert not config.independent and not config.scores_are_held_out and config.proposer_folder is None


def test_an_outer_and_an_inner_run_of_the_first_release(runs):
    outer, inner = runs["c5c27fe8f2ea"], runs["07a7a13fc07c"]
    assert (outer.config.scores_are_held_out, outer.config.independent) == (True, False)
    assert outer.config.hidden_paths == outer.start.battery["hidden"]
    assert outer.config.other_checkouts == [task["checkout"] for task in outer.start.battery["tasks"]]
    assert (inner.config.scores_are_held_out, inner.config.independent) == (False, True)
    assert (inner.config.budget.time, inner.config.evaluator.metric) == (3600, "error")
    assert inner.config.proposer_folder == inner.start.inner["researcher"]
    assert inner.config.hidden_paths == inner.start.inner["hidden"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        *((kind, pkgutil.resolve_name(name).capabilities) for kind, name in kinds.BUILT_IN.items()),
        ("function", Capabilities(runs_outside_code=True, sandbox_gap="function", reports_in="file")),
        ("a-plug-in", Capabilities(runs_outside_code=True, reports_in="file")),
    ],
)
def test_capabilities_follow_from_the_kind_unless_they_are_stored(start, kind, expected):
    start = replace(start, objective=start.objective | {"proposer": {"kind": kind}})
    assert config_of(start).proposers[""].can == expected
    stored = replace(start, capabilities={"proposer": {"draws_points": True}})
    assert config_of(stored).proposers[""].can == Capabilities(draws_points=True)


def test_an_objective_that_todays_validators_refuse_still_opens(start, tmp_path):
    budget = {"attempts": 4, "plateau": -1, "a_key_that_was_removed": 1}
    for key in ("plateau", "a_key_that_was_removed"):
        with pytest.raises(ValidationError, match=key):
            Budget.model_validate({"attempts": 4, key: budget[key]})
    objective = start.objective | {"budget": budget, "mutable": ["../outside"]}
    Tracker.create(RunFolder(tmp_path), replace(start, objective=objective))
    with Record(RunFolder(tmp_path)) as record:
        assert (record.damage, record.state.budget.plateau) == (None, -1)
        assert record.state.config.mutable == ["../outside"]
