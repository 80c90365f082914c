"""Any step's researcher against the first, on seeds that selection has not met, and on every task."""

from collections.abc import Callable
from functools import partial

from autoresearch.decision import battery, samples
from autoresearch.decision.scope import Claim
from autoresearch.errors import Declined, Warn
from autoresearch.evaluation.executor import EvaluationJob, Executor
from autoresearch.evaluation.workspace import Evaluation
from autoresearch.evaluation.workspaces import WorkspaceKey
from autoresearch.home import RunFolder
from autoresearch.meta.executor import OuterBackend
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.search.controller import between_searches
from autoresearch.search.measure import open_measurer
from autoresearch.search.monitor import Monitor

_WHOLE = ""  # the score itself, which no other metric is called


def compare(
    folder: RunFolder,
    step: int,
    pairs: int,
    warn: Warn,
    on_progress: Callable[[Record], None],
) -> tuple[Claim, Claim | None]:
    """On the battery, and on the tasks that it leaves out. Only its inner runs are recorded, and none twice."""
    with between_searches(folder) as (tracker, checkout):
        state, monitor = tracker.state, Monitor(tracker, warn, partial(on_progress, tracker))
        new, first = state.attempts[step], state.attempts[0]
        if not step or new.score is None or not state.is_stored(new):
            raise Declined(
                f"Step {step} has no researcher to set against the first. Name one that was measured, and that "
                "`gc --prune` has not dropped; `autoresearch meta report` lists them."
            )
        seeds = [samples.seed(state, "compare", number) for number in range(pairs)]
        with open_measurer(tracker, checkout, OuterBackend(), monitor) as measurer:
            measured = [
                (_measure(measurer.executor, new, seed), _measure(measurer.executor, first, seed))
                for seed in seeds
            ]
        on_progress(tracker)

        def gain(part: str, split: str) -> Claim:
            sides = [one[part] for one, _ in measured], [other[part] for _, other in measured]
            return battery.claim(battery.gain(step, *sides, split))

        return gain(_WHOLE, "dev"), gain(battery.LEFT_OUT, "left_out") if battery.has_left_out(
            state
        ) else None


def _measure(executor: Executor, attempt: Attempt, seed: int) -> dict[str, float]:
    assert attempt.tree
    order = EvaluationJob(Evaluation(attempt.tree, seed), WorkspaceKey(attempt.number), reported=True)
    result = executor.evaluate(executor.places()[0], order, None)
    if result.score is None:
        raise Declined(f"Step {attempt.number} could not be measured. {result.detail}")
    return result.metrics | {_WHOLE: result.score}
