"""The base class of every kind of proposer. Only `propose` has to be written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence

from autoresearch.config import objective
from autoresearch.config.capabilities import Capabilities
from autoresearch.proposers.protocol import Assignment, Proposal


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
