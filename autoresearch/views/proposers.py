"""What each of a run's proposers has cost and earned."""

from typing import Any

from autoresearch.config.run import Member
from autoresearch.decision import budget, mix
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from autoresearch.util.text import counted
from autoresearch.util.units import show_score, show_seconds

_RESTS = {
    "try_later": "its provider is not available",
    "blocked": "it needs a person",
    "exhausted": "it has nothing left to try",
    "failures": "its attempts keep failing",
}


def maker(state: State, attempt: Attempt) -> str | None:
    """None for the baseline, and for a person's work."""
    return state.proposer_of(attempt).label if attempt.number and not state.is_by_hand(attempt) else None


def accounts(state: State) -> list[dict[str, Any]]:
    return [_account(state, each) for each in at_work(state) if each.can.proposes]


def at_work(state: State) -> list[Member]:
    """The built-in tuner is named only once it has had an attempt."""
    config = state.config
    tunes = config.tuner_is_listed or any(each.tunes for each in state.attempts)
    return list((config.members if tunes else config.proposers).values())


def _account(state: State, proposer: Member) -> dict[str, Any]:
    """`cost` and `tokens` are what it reported, also for proposals that broke off."""
    made = [each for each in state.attempts if each.verdict and maker(state, each) == proposer.label]
    handed = {each.number for each in made}
    usage = state.usage_of.get(proposer.settings.key, {})
    return {
        "name": proposer.label,
        "kind": proposer.settings.kind,
        "attempts": len(made),
        "kept": sum(each.verdict == "kept" or each.kept_with is not None for each in made),
        "gain": sum(mix.earned(state, each) for each in made),
        "tuned_gain": sum(mix.earned(state, each) for each in state.attempts if each.tunes in handed),
        # Where time is the metric, that of held-out jobs would reveal their score.
        "seconds": round(sum(budget.spent_on(each, held_out=False)["time"] for each in made), 3),
        "cost": usage.get("cost"),
        "tokens": budget.amounts(usage, 0)["tokens"] if usage.keys() - {"cost"} else None,
        "resting": state.rest(proposer.name, state.last.elapsed),
    }


def figures(account: dict[str, Any]) -> str:
    parts = [
        f"{account['kept']} of {counted(account['attempts'], 'attempt')} kept",
        f"confirmed gain {show_score(account['gain'])}",
        account["tuned_gain"] and f"{show_score(account['tuned_gain'])} from tuning its ideas",
        show_seconds(account["seconds"]),
        account["cost"] is not None and f"${show_score(round(account['cost'], 6))}",
        account["tokens"] and f"{account['tokens']:,.0f} tokens",
    ]
    rest = f"; set aside, since {_RESTS[account['resting']]}" if account["resting"] else ""
    return ", ".join(str(part) for part in parts if part) + rest


def lines(found: list[dict[str, Any]]) -> str:
    """Empty for a run with one proposer."""
    return "\n".join(f"{each['name']}: {figures(each)}" for each in found if len(found) > 1)
