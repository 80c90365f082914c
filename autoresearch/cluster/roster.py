"""The workers that can be used now. A thread of its own follows the scheduler, and renews each one's lease."""

import asyncio
import concurrent.futures
import os
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from autoresearch.cluster.link import Link, patience
from autoresearch.cluster.messages import Arrival, Died, Forgotten, Plan, Trouble
from autoresearch.errors import Halt

T = TypeVar("T")
_LOOK = 0.25  # seconds between two questions to the scheduler


@dataclass(eq=False)
class Member:
    """One session on one worker."""

    address: str
    link: Link
    token: str
    arrival: Arrival
    gone: Trouble | None = None
    sending: threading.Lock = field(default_factory=threading.Lock)
    has: set[str] = field(default_factory=set)  # parcels by name, and git objects beyond the start tree's
    submitted: set[int] = field(default_factory=set)  # the serials of the jobs that are waited for
    stalled: set[int] = field(default_factory=set)  # those that had not begun from one renewal to the next

    def call(self, method: str, *arguments: object) -> Coroutine[Any, Any, Any]:
        return self.link.call(self.address, self.token, method, *arguments)


class Roster:
    """Other threads read its attributes, which are replaced and never changed."""

    def __init__(self, address: str, plan: Plan, objection: Callable[[Arrival], str | None]) -> None:
        self.address, self._plan, self._objection = address, plan, objection
        self.members: list[Member] = []
        self.refused: dict[str, str] = {}  # why, by address
        self.silent: dict[str, str] = {}  # the same, of those that are asked again every second
        self.secret_paths: frozenset[str] = frozenset()  # of every worker that there has been
        self.outage: str | None = None  # why the scheduler does not answer
        self.halt: Halt | None = None
        self.settled = False  # whether the workers that were there at first have all been heard
        self._served = False
        self._patience = patience()
        self._loop = asyncio.new_event_loop()
        self._keeper = self._loop.create_task(self._keep())
        self._thread = threading.Thread(target=self._run, name="cluster", daemon=True)
        self._thread.start()

    def start(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        farewells = [self.start(member.call("close")) for member in self.members]
        concurrent.futures.wait(farewells, timeout=5)  # after that, their leases run out
        self._loop.call_soon_threadsafe(self._keeper.cancel)
        self._thread.join(5)

    def _run(self) -> None:
        self._loop.set_exception_handler(lambda *_: None)  # for Dask's own tasks, when a connection is cut
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner, suppress(asyncio.CancelledError):
            runner.get_loop().run_until_complete(self._keeper)

    async def _keep(self) -> None:
        lost: float | None = None
        while not self.halt:
            try:
                link = await Link.to(self.address)
            except OSError as error:
                if lost is None or time.monotonic() > lost + self._patience:
                    self.halt = _unreachable(self.address, error, before=lost is not None)
                await asyncio.sleep(_LOOK)
                continue
            self.outage = None
            try:
                await self._follow(link)
            except OSError as error:
                self.outage, lost = str(error), time.monotonic()
            finally:
                await link.close()
        await asyncio.Event().wait()  # a job that is ending may still ask for something

    async def _follow(self, link: Link) -> None:
        attendants: dict[str, asyncio.Task[None]] = {}
        unheard: set[str] = set()
        try:
            while True:
                present = await link.workers()
                for address in attendants.keys() - present:
                    self._dismiss(attendants.pop(address), address, Died("it has left the cluster"))
                for address in present - attendants.keys():
                    unheard.add(address)
                    attendants[address] = asyncio.create_task(self._attend(link, address, unheard))
                self.refused = {each: why for each, why in self.refused.items() if each in present}
                self.silent = {each: why for each, why in self.silent.items() if each in present}
                if present and present == self.refused.keys() and not self._served:
                    self.halt = _all_refused(self.refused)
                self.settled = self.settled or not unheard & present
                await asyncio.sleep(_LOOK if self.settled else _LOOK / 10)
        finally:
            for address, attendant in attendants.items():
                self._dismiss(attendant, address, Forgotten("the connection to the scheduler was cut"))

    def _dismiss(self, attendant: asyncio.Task[None], address: str, why: Trouble) -> None:
        attendant.cancel()
        for member in self.members:
            if member.address == address:
                member.gone = member.gone or why

    async def _attend(self, link: Link, address: str, unheard: set[str]) -> None:
        """Whatever goes wrong, the worker gets another chance: it may be mended, or started again."""
        while True:
            try:
                try:
                    member = await self._admit(link, address)
                except Forgotten as failure:
                    self.silent = self.silent | {address: str(failure)}
                    raise
                finally:
                    unheard.discard(address)
                await self._hold(member)
            except Forgotten:
                await asyncio.sleep(1)
            except Trouble as trouble:
                self.refused = self.refused | {address: str(trouble)}
                await asyncio.sleep(self._patience)

    async def _admit(self, link: Link, address: str) -> Member:
        token = os.urandom(6).hex()
        await self._in_time(link.greet(address))
        arrival = await self._in_time(link.call(address, token, "open", self._plan, self._patience))
        member = Member(address, link, token, arrival)
        self.secret_paths |= set(arrival.secret_paths)
        if objection := self._objection(arrival):
            await self._in_time(member.call("close"))
            raise Trouble(objection)
        self.refused = {each: why for each, why in self.refused.items() if each != address}
        self.members, self._served = [*self.members, member], True
        return member

    async def _hold(self, member: Member) -> None:
        """Until it is gone, which a job may be the first to find."""
        renewed, queued = time.monotonic(), set[int]()
        try:
            while not member.gone:
                await asyncio.sleep(_LOOK)
                if time.monotonic() > renewed + self._patience / 6:
                    renewed = time.monotonic()
                    running = await self._in_time(member.call("renew"))
                    member.stalled, queued = queued - running, member.submitted - running
        except Trouble as trouble:
            member.gone = trouble
        finally:
            self.members = [each for each in self.members if each is not member]
        raise member.gone

    async def _in_time(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await asyncio.wait_for(work, self._patience)
        except TimeoutError:
            raise Forgotten(f"it has not answered for {self._patience:g} seconds") from None


def _unreachable(address: str, error: OSError, before: bool) -> Halt:
    problem = "was lost, and has not come back" if before else "cannot be reached"
    certificates = " Check the certificates in Dask's configuration too." * address.startswith("tls:")
    return Halt(
        "cluster",
        f"The scheduler at {address} {problem} ({error}). See that it runs at that address.{certificates} "
        "A run goes on with `autoresearch resume`, which takes `--scheduler ADDRESS`.",
    )


def _all_refused(refused: dict[str, str]) -> Halt:
    reasons = {why: address for address, why in refused.items()}
    each = " ".join(f"The worker {address}: {why}." for why, address in list(reasons.items())[:3])
    return Halt(
        "cluster",
        f"None of the cluster's workers can be used. {each} A run goes on with `autoresearch resume`.",
    )
