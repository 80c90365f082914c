"""What a proposer or a verifier spends, and whether a budget can be enforced."""

from autoresearch.config import objective
from autoresearch.errors import InputError
from autoresearch.proposers.protocol import Proposer


def priced(usage: dict[str, float], settings: objective.Program) -> dict[str, float]:
    """The user's own prices win over a program's estimate."""
    if settings.input_price is None or settings.output_price is None or not usage.keys() - {"cost"}:
        return usage
    dollars = (
        usage.get("input_tokens", 0) * settings.input_price
        + usage.get("output_tokens", 0) * settings.output_price
    )
    return usage | {"cost": dollars / 1e6}


def check(budget: objective.Budget, program: Proposer, settings: objective.Program) -> None:
    role, meters = settings.role, program.meters
    if meters is None:
        return
    name = settings.agent or settings.model or settings.kind
    if budget.tokens is not None and "tokens" not in meters:
        raise InputError(
            f"The {role} {name} does not report its tokens, so `tokens` could not be enforced. Use another budget."
        )
    if (
        budget.cost is not None
        and "cost" not in meters
        and not ("tokens" in meters and settings.input_price is not None)
    ):
        remedy = (
            f"Set `input_price` and `output_price` under [{role}], in US dollars for a million tokens, or use"
        )
        raise InputError(
            f"The {role} {name} does not report its cost, so `cost` could not be enforced. "
            f"{remedy if 'tokens' in meters else 'Use'} another budget."
        )
