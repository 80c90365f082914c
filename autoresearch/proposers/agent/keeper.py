"""The process that looks after the login of one job, and outlives a controller that is killed.

A refresh token works once, so only the job with its lease has it. The others work with the access token alone,
and are handed each new one. logins.py is the other end of standard input and output.
"""

import json
import select
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from autoresearch.process.family import GRACE
from autoresearch.proposers.agent import copies, grants
from autoresearch.proposers.agent.grants import Json, Place
from autoresearch.proposers.agent.locks import AgentsLock, Lease

_PAUSE = 0.05
_PATIENCE = 30  # seconds for an agent to start and renew


@dataclass(frozen=True)
class EvaluationJob:
    real: str
    copy: str | None  # without a sandbox the agent uses the real file, and can only be made to wait its turn
    entry: str | None  # the key of the one account in it that the job uses, if any; None if that is not known
    reusable: list[str]  # patterns for the grants whose token works many times, as file/key
    lock: str  # the name of the agent's own


class _Keeper:
    def __init__(self, order: EvaluationJob) -> None:
        self._order, self._real = order, Path(order.real).resolve()
        self._copy = copies.Copy(self._real, Path(order.copy)) if order.copy else None
        self._lock = AgentsLock(Path(order.real).with_name(order.lock)) if order.lock and order.copy else None
        self._leases: dict[Place, Lease] = {}
        self._allowed: set[Place] = set()
        self._guarded, self._lock_until = "", 0.0
        self._now: dict[Place, Json] = {}
        self._first: dict[Place, tuple[str, bool]] = {}  # each token at the start, and whether the job had it
        self._started = False
        self.waits = False  # for another to renew what the job needs
        self.unsaved = ""

    def step(self) -> None:
        copy = self._copy
        renewing = copy and self._lock and copy.has_beside(self._order.lock)  # before its result is read
        try:
            if copy:
                copy.bring_back()
            self.unsaved = ""
        except OSError as error:
            self.unsaved = f"was renewed, and could not be saved in {self._real} ({error.strerror})"
            return
        for place, grant in grants.find(grants.parse(copies.read(self._real))):
            if place not in self._allowed and grants.token(grant) and self._claim(place, grant):
                self._allowed.add(place)
        content = copies.read(self._real)  # again: whoever had a lock until now may have renewed
        place = (self._order.entry or "",)
        self._now = dict(grants.find(grants.parse(content)))
        needed = self._now.get(place, {})
        due = bool(grants.token(needed)) and grants.due(needed)
        self.waits = due and place not in self._allowed and self._lease(place).possible
        # The user's sessions leave a token that is due to the job, but not for long: it may be idle.
        if due and place in self._allowed and self._guarded != grants.token(needed):
            self._guarded, self._lock_until = grants.token(needed), time.monotonic() + _PATIENCE
        if self._lock and (renewing or (due and time.monotonic() < self._lock_until)):
            self._lock.take()
        elif self._lock:
            self._lock.release()
        if copy and content is not None:  # else the user has logged out
            with suppress(OSError):
                copy.hand_over(content, self._allowed.__contains__)

    def _lease(self, place: Place) -> Lease:
        if place not in self._leases:
            self._leases[place] = Lease(self._real, "/".join((self._real.name, *place)))
        return self._leases[place]

    def _claim(self, place: Place, grant: Json) -> bool:
        order = self._order
        name = "/".join((Path(order.real).name, *place))
        if any(fnmatchcase(name, pattern) for pattern in order.reusable):
            return True
        if len(place) == 1 and order.entry not in (None, *place):  # it would keep it from a job that needs it
            return False
        lease, due = self._lease(place), grants.due(grant)
        # A running job leaves a lease that it has no use for to the next, whose failure is then conclusive.
        if (self._started and not due) or not lease.take():
            return False
        return self._lock.take() if self._lock and due and place == (order.entry,) else True

    def start(self) -> None:
        self._started = True
        self._first = {
            place: (grants.token(self._now.get(place, {})), place in self._allowed)
            for place, lease in self._leases.items()
            if len(place) == 1 and lease.possible
        }

    def hindered(self) -> bool:
        """Whether a refusal of the job's login says nothing about the user's."""
        for place, (first, had) in self._first.items():
            now = grants.token(self._now.get(place, {}))
            overtaken = now != first and not (self._copy and self._copy.renewed(place))
            if now and (overtaken or not had):
                return True
        return False

    def close(self) -> None:
        if self._copy:
            self._copy.remove()
        if self._lock:
            self._lock.release()
        for lease in self._leases.values():
            lease.release()


def _told(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _say(answer: Json) -> None:
    with suppress(OSError):
        print(json.dumps(answer), flush=True)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    keepers = [_Keeper(EvaluationJob(**order)) for order in json.loads(sys.argv[1])]

    def step() -> None:
        for keeper in keepers:
            keeper.step()

    try:
        step()
        deadline = time.monotonic() + _PATIENCE
        while any(keeper.waits for keeper in keepers) and time.monotonic() < deadline and not _told(_PAUSE):
            step()
        for keeper in keepers:
            keeper.start()
        _say({})
        while not _told(_PAUSE):
            step()
        if not sys.stdin.read(1):  # the controller has died, and the job has yet to be ended
            deadline = time.monotonic() + GRACE
            while time.monotonic() < deadline:
                step()
                time.sleep(_PAUSE / 10)
        step()
        unsaved = next((keeper.unsaved for keeper in keepers if keeper.unsaved), "")
        _say({"hindered": any(keeper.hindered() for keeper in keepers), "trouble": unsaved})
    finally:
        for keeper in keepers:
            keeper.close()
