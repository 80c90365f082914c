"""Why a gain cannot be proven, in words, each with the one change that would prove it."""

from autoresearch.decision.scope import Obstacle
from autoresearch.record.state import State

_USE_THE_SEED = "take the seed from $AUTORESEARCH_SEED, or pass it as {seed} in the evaluator's command"
_GIVE_CASES = (
    "make that split one file of 40 rows or more with an `id` column, or have the evaluator report 20 or more "
    "`cases` there whose mean is the metric"
)
_WORDS: dict[Obstacle, tuple[str, str]] = {
    "fixed_cases": (
        "the search was steered by the very cases that measure it, so the gain may be luck on those",
        "hold cases out, with `holdout_fraction` or `holdout` under [splits] in the evaluator (or, if each seed draws "
        "new cases, put the seed into their ids)",
    ),
    "fixed_seed": (
        "the seed is fixed in {place}, so each tree has luck that no repeat draws again",
        _USE_THE_SEED,
    ),
    "constant": (
        "the score never varies, so repeats cannot tell a gain from luck on these inputs",
        "set `exact = true` in the evaluator if they are the job itself; if they are a sample, add a holdout",
    ),
    "lucky_draw": (
        "the best's score no longer follows the seed, and one lucky seed could give such a lead",
        "have the best take its randomness from $AUTORESEARCH_SEED again",
    ),
    "fixed_tasks": (
        "the researcher was selected on these very tasks",
        "mark a task of the battery as `left_out`",
    ),
    "undivided": (
        "the gate looked at the whole holdout, and no honest interval exists for it",
        _GIVE_CASES,
    ),
    "same_data": (
        "the held-out data is the same as dev's, or the evaluator does not read it",
        "hold out other cases, with ids of their own, and have the evaluator read the file that "
        "$AUTORESEARCH_DATA names",
    ),
    "small_parts": (
        "the baseline scores very differently on a small part of the held-out data than on more of it, as when the "
        "command trains on the file that it is given",
        "have the command train on $AUTORESEARCH_DEV_DATA and only score on $AUTORESEARCH_DATA, or hold more out",
    ),
    "no_interval": (
        "no honest interval exists, since nothing shows how the gain varies by case",
        _GIVE_CASES,
    ),
}


def explain(state: State, obstacle: Obstacle) -> tuple[str, str]:
    why, remedy = _WORDS[obstacle]
    return why.replace("{place}", state.start.fixed_seed or ""), remedy
