"""From the settings that a run's first event stores to a `RunConfig`."""

from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel

from autoresearch.config.capabilities import Capabilities
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Objective, Proposer
from autoresearch.config.run import Member, RunConfig
from autoresearch.record.events import RunStarted

Model = TypeVar("Model", bound=BaseModel)

# Release 0.1.0 stored no capabilities. These were those of its kinds, and any other kind was a plug-in.
_RELEASE_0_1_0: dict[str | None, dict[str, Any]] = {
    None: {"proposes": False, "starts_programs": False},
    "manual": {"proposes": False, "starts_programs": False, "sandbox_gap": "manual"},
    "command": {"reviews": True, "reports_in": "file"},
    "agent": {"reviews": True, "always_spends": True, "reports_in": "reply"},
    "llm": {
        "starts_programs": False,
        "sees_editable_files": True,
        "reviews": True,
        "always_spends": True,
        "reports_in": "reply",
    },
    "tune": {"starts_programs": False, "reads_brief": False, "draws_points": True},
    "function": {"runs_outside_code": True, "sandbox_gap": "function", "reports_in": "file"},
}


def config_of(start: RunStarted) -> RunConfig:
    keys = {
        name: _stored(Objective.model_fields[name].annotation, value)
        for name, value in start.objective.items()
        if name != "evaluator"
    }
    single, listed = keys.pop("proposer", None), keys.pop("proposers", None)
    proposers: list[Proposer] = listed or [single or Member().settings]
    kinds = [each.kind if listed or single else None for each in proposers]
    members = [
        Member(each, _capabilities(start, each.key, kind))
        for each, kind in zip(proposers, kinds, strict=True)
    ]
    tuners = sorted(
        (each for each in members if each.can.draws_points), key=lambda each: bool(each.settings.parameters)
    )
    tasks = start.battery.get("tasks", ())
    return RunConfig(
        stored(Evaluator, start.evaluator["spec"]),
        start.evaluator["digest"],
        start.evaluator["environment"],
        **keys,
        proposers={each.name: each for each in members if not each.settings.waits_for_constants},
        tuner=tuners[0] if tuners else _built_in_tuner(members),
        tuner_is_listed=bool(tuners),
        verifier_can=_capabilities(start, "verifier", start.objective.get("verifier", {}).get("kind")),
        hidden_paths=[*start.inner.get("hidden", ()), *start.battery.get("hidden", ())],
        other_checkouts=[*(task["checkout"] for task in tasks), *start.inner.get("checkouts", ())],
        proposer_folder=start.inner.get("researcher"),
        skills=list(start.inner.get("skills", ())),
        independent=bool(start.inner),
        scores_are_held_out=bool(start.battery),
    )


def _built_in_tuner(members: list[Member]) -> Member | None:
    if not any(each.can.proposes for each in members):
        return None
    taken = any(each.label.lower() == "tuner" for each in members)
    settings = Proposer.model_construct(kind="tune", name="tuner+" if taken else "tuner")
    return Member(settings, Capabilities(starts_programs=False, reads_brief=False, draws_points=True))


def _capabilities(start: RunStarted, key: str, kind: str | None) -> Capabilities:
    return Capabilities(
        **start.capabilities.get(key)
        or _RELEASE_0_1_0.get(kind, {"runs_outside_code": True, "reports_in": "file"})
    )


def stored(model: type[Model], table: dict[str, Any]) -> Model:
    """It is not validated again, so that a stricter release still opens what an earlier one accepted."""
    fields = model.model_fields
    known = {name: _stored(fields[name].annotation, table[name]) for name in fields if name in table}
    return model.model_construct(**known)


def _stored(annotation: Any, value: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if not isinstance(value, dict | list):
        return value
    if origin is list:
        return [_stored(arguments[0], each) for each in value]
    if origin is dict and isinstance(value, dict):
        return {key: _stored(arguments[1], each) for key, each in value.items()}
    if arguments:  # it is optional or annotated, and its own type comes first
        return _stored(arguments[0], value)
    is_table = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return stored(annotation, value) if is_table and isinstance(value, dict) else value
