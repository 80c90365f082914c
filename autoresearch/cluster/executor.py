"""The executor whose places are the threads of a cluster's workers."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from autoresearch.cluster.errand import Errand, Stock
from autoresearch.cluster.messages import Arrival, Died, Plan, Ticket, Trouble
from autoresearch.cluster.roster import Member, Roster
from autoresearch.config.secrets import Redactor
from autoresearch.errors import Warn
from autoresearch.evaluation.executor import EvaluationJob, SlotLost, WorkspaceKey
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.evaluation.results import Result, without_secrets
from autoresearch.util import files

_DEATHS = 4  # of workers under one tree, in a row, before the tree is blamed


class Cluster:
    def __init__(
        self,
        address: str,
        site: EvaluatorSetup,
        plan: Plan,
        objection: Callable[[Arrival], str | None],
        poll: Callable[[], object],
        warn: Warn,
    ) -> None:
        self.roster = Roster(address, plan, objection)
        self._site, self._plan = site, plan
        self._stock = Stock(site, self.roster, poll)
        self._serials = itertools.count()
        self._deaths = Counter[tuple[int, str]]()
        self._warn, self._refusals = warn, set[str]()
        self._known: dict[str, tuple[Member, int]] = {}

    def settle(self, poll: Callable[[], object]) -> None:
        """Wait until the scheduler and its present workers have answered. Raises Halt if that is no use."""
        while not (self.roster.settled or self.roster.halt):
            poll()
            time.sleep(0.02)
        self.places()

    def places(self) -> list[str]:
        """Every worker's first thread comes before any worker's second."""
        if self.roster.halt:
            raise self.roster.halt
        for address, why in self.roster.refused.items():
            if why not in self._refusals:
                self._refusals.add(why)
                self._warn(f"The worker {address} is not used: {why}.")
        members = [member for member in self.roster.members if not member.gone]
        if self._plan.alone:
            members = list({member.arrival.host: member for member in reversed(members)}.values())
        found = {
            f"{member.address}/{member.arrival.id}/{thread}": (member, thread)
            for member in members
            for thread in range(member.arrival.threads)
        }
        self._known |= found
        return sorted(found, key=lambda place: found[place][1])

    def arrival(self, place: str) -> Arrival:
        return self._known[place][0].arrival

    @property
    def waiting(self) -> str | None:
        """What holds the run up, if anything does."""
        roster = self.roster
        if roster.outage:
            return f"for the scheduler at {roster.address} to come back ({roster.outage})"
        if members := roster.members:
            busy = (member.address for member in members if member.stalled & set(member.submitted))
            return next(
                (f"for the worker {each}, which is busy with other work, or paused" for each in busy), None
            )
        unusable = roster.silent | roster.refused
        why = next((f"; {address} cannot be used: {why}" for address, why in unusable.items()), "")
        return f"for a worker to join the cluster, as with `dask worker {roster.address}`{why}"

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        site, (member, thread) = self._site, self._known[place]
        # By caller, since many may be measuring the best when a batch system takes all its machines back.
        job = threading.get_ident(), order.evaluation.tree
        site.pins.check()
        site.links.check()
        errand, result = Errand(self._stock, member), Result()
        try:
            errand.supply(order.evaluation)
            # A worker may be able to see this machine's disk, or another worker's.
            hidden = sorted({*site.confinement.hidden, *self.roster.secret_paths})
            result = errand.run(Ticket(thread, next(self._serials), order, hidden, bool(live_log)), live_log)
            if result.artifacts:
                errand.fetch(thread, result.artifacts, self.outbox(place))
        except Trouble as trouble:
            member.gone = member.gone or trouble
            self._deaths[job] += isinstance(trouble, Died)
            if self._deaths[job] < _DEATHS:
                raise SlotLost(f"the worker {member.address} was lost: {trouble}", result.usage) from None
            detail = f"{_DEATHS} workers in a row died while they measured it. Does it use up their memory?"
            result = Result(reason="crash", detail=detail, usage=result.usage)
        del self._deaths[job]
        # The worker has hidden its own secrets, and does not know this machine's.
        redactor = Redactor(site.secrets)
        result.log = redactor.hide(result.log)
        return without_secrets(result, redactor.hide_text, site.registration.spec["constraints"])

    def outbox(self, place: str) -> Path:
        return self._site.folder.work / "outboxes" / files.digest(place)[-12:]

    def save_cache(self, place: str, holder: WorkspaceKey) -> None:
        member, thread = self._known[place]
        try:
            Errand(self._stock, member).call("save_cache", thread, holder)
        except Trouble as trouble:
            member.gone = member.gone or trouble

    def close(self) -> None:
        self.roster.close()
