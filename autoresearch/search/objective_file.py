"""What one run or audit changes of its objective file: the edit boundary, or a function as the proposer."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from autoresearch.config.load import load, validate
from autoresearch.config.objective import Objective, with_function
from autoresearch.errors import InputError
from autoresearch.record.config import stored
from autoresearch.record.events import RunStarted
from autoresearch.search.person import person


class Adjustments(NamedTuple):
    mutable: Sequence[str] = ()  # in place of the objective's
    protected: Sequence[str] = ()  # beside the objective's, so that no protection is lost by oversight
    max_edits: int | None = None


NONE = Adjustments()


def load_objective(path: Path, function: str | None = None) -> Objective:
    """`function` names the Python function that takes the place of its proposer."""
    if function:
        return load(Objective, path, amend=partial(with_function, function))
    objective = load(Objective, path)
    if any(each.kind == "function" for each in objective.all_proposers):
        raise InputError(
            f"{path}: a function cannot be named in a file. Remove `kind`, and call "
            "`autoresearch.run(proposer=...)` from Python."
        )
    return objective


def adjust(objective: Objective, given: Adjustments) -> tuple[Objective, dict[str, Any]]:
    """The objective that applies, and what to record of the change."""
    if not (given.mutable or given.protected) and given.max_edits is None:
        return objective, {}
    owner = person("change the edit boundary")
    # One string stands for a list of one, as it does in the file.
    mutable, protected = ([each] if isinstance(each, str) else list(each) for each in given[:2])
    adjusted = _apply(objective, {"mutable": mutable, "protected": protected, "max_edits": given.max_edits})
    return adjusted, {
        "mutable": adjusted.mutable if mutable else [],
        "protected": adjusted.protected[: len(protected)],
        "max_edits": given.max_edits,
        "owner": owner,
    }


def as_today(start: RunStarted) -> Objective:
    """The objective that the run would have, had its file been as it is now."""
    proposers = stored(Objective, start.objective).all_proposers
    function = next((str(each.options["name"]) for each in proposers if each.kind == "function"), None)
    objective = load_objective(Path(start.objective_path), function)
    if start.version == "0.1.0" and "strategy" not in objective.search.model_fields_set:
        search = objective.search.model_copy(update={"strategy": "best"})  # the default of that release
        objective = objective.model_copy(update={"search": search})
    return _apply(objective, start.adjusted) if start.adjusted else objective


def _apply(objective: Objective, change: Mapping[str, Any]) -> Objective:
    table = objective.model_dump()
    table["mutable"] = change["mutable"] or objective.mutable
    table["protected"] = [*change["protected"], *objective.protected]
    if change["max_edits"] is not None:
        table["policy"]["max_edits"] = change["max_edits"]
    return validate(type(objective), table, "On the command line")
