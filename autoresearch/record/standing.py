"""Which proposers are in trouble, and so are passed over for a while. Only `transitions` changes it."""

from dataclasses import dataclass


@dataclass
class Standing:
    """One proposer's troubles since its last attempt that was measured."""

    failures: int = 0  # attempts
    rests: int = 0  # each lasts for twice as many attempts as the one before
    cause: str = ""  # of the latest: that of its `Deferred`, or "failures"
    until_attempt: int = 0
    until_elapsed: float = 0.0  # where its provider said how long to wait
    best: int = 0  # at the time
    since: int = 0  # the event that began the latest
