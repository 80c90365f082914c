"""The base class of every kind of proposer. Only `propose` has to be written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence

from autoresearch.config import objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.errors import InputError
from autoresearch.proposers.protocol import Assignment, Proposal

# The usual prices of cached tokens, as shares of the price of input.
_CACHE_READ, _CACHE_WRITE = 0.1, 1.25


class Exhausted(Exception):
    """Raised by a proposer that has nothing left to try while the best stays the same."""


class BaseProposer(ABC):
    capabilities = Capabilities()
    # Which of "tokens" and "cost" it reports. None if it is not known to spend any.
    meters: frozenset[str] | None = None

    def __init__(self, settings: objective.Program) -> None:
        self.settings = settings  # the [proposer] or [verifier] table

    @abstractmethod
    def propose(self, assignment: Assignment) -> Proposal:
        """Edit the assignment's worktree."""

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        """Raise InputError if it cannot work on the start tree, whose files `read` returns."""
        return

    def account(self, env: Mapping[str, str]) -> tuple[str, bool] | None:
        """A sentence that says which account pays, and whether that deserves a warning."""
        return None

    def probe(self, env: Mapping[str, str]) -> tuple[str, bool] | None:
        """A sentence that says whether its server answers, and whether that is a problem. It must cost nothing."""
        return None

    def credentials(self, env: Mapping[str, str]) -> Iterable[str]:
        """Patterns for the names of the variables that it needs. Other credentials are withheld from it."""
        return ()

    def readable(self, env: Mapping[str, str]) -> Iterable[str]:
        """The real paths of the credential stores that its jobs must be able to read."""
        return ()

    def tokens(self, env: Mapping[str, str]) -> Iterable[str]:
        """The secrets that its logins hold now, which are kept out of the record."""
        return ()

    def tidy(self) -> None:
        """Remove its own files from the worktree. Called before a try takes a snapshot of it."""
        return

    def priced(self, usage: dict[str, float]) -> dict[str, float]:
        """`usage` with its cost at the user's own prices, which win over a program's estimate."""
        settings = self.settings
        full, output = settings.input_price, settings.output_price
        if full is None or output is None or not usage.keys() - {"cost"}:
            return usage
        read, written = usage.get("cached_input_tokens", 0), usage.get("cache_write_tokens", 0)
        read_price, write_price = settings.cached_input_price, settings.cache_write_price
        dollars = (
            max(usage.get("input_tokens", 0) - read - written, 0) * full
            + read * (full * _CACHE_READ if read_price is None else read_price)
            + written * (full * _CACHE_WRITE if write_price is None else write_price)
            + usage.get("output_tokens", 0) * output
        )
        return usage | {"cost": dollars / 1e6}

    def check_budget(self, budget: objective.Budget) -> None:
        """Raise InputError if the budget limits something that it spends and does not report."""
        settings, meters = self.settings, self.meters
        if meters is None:
            return
        who = f"The {settings.role} {settings.agent or settings.model or settings.kind}"
        remedy = "Use another budget."
        if budget.tokens is not None and "tokens" not in meters:
            raise InputError(f"{who} does not report its tokens, so `tokens` could not be enforced. {remedy}")
        if (
            budget.cost is None
            or "cost" in meters
            or ("tokens" in meters and settings.input_price is not None)
        ):
            return
        if "tokens" in meters:
            prices = f"`input_price` and `output_price` under {settings.table}"
            remedy = f"Set {prices}, in US dollars for a million tokens, or use another budget."
        raise InputError(f"{who} does not report its cost, so `cost` could not be enforced. {remedy}")
