"""The connection to a scheduler. Everything passes through it, so no worker need be reachable from here."""

import asyncio
import logging
import operator
import pickle
import pkgutil
import re
from contextlib import suppress
from typing import Any, Self

from autoresearch.cluster import remote
from autoresearch.cluster.messages import RELEASE, Forgotten, Ticket, Trouble

_CONNECT = 10.0  # Dask tries again until its time is up, so this is what a wrong address costs
_LOGGERS = ("distributed", "distributed.client", "tornado.application")  # Dask gives each a level of its own


def patience() -> float:
    """For how long a scheduler, a worker or a controller may be silent. Dask has a setting for that."""
    import distributed  # noqa: F401  # it brings the defaults
    from dask import config, utils

    return float(utils.parse_timedelta(config.get("distributed.comm.timeouts.connect")))


class Link:
    def __init__(self, client: Any) -> None:
        self._client = client

    @classmethod
    async def to(cls, address: str) -> Self:
        """Raises OSError. Certificates come from Dask's own configuration."""
        from distributed import Client

        for name in _LOGGERS:  # each failure is reported once, by us
            logging.getLogger(name).setLevel(logging.CRITICAL)
        timeout = min(_CONNECT, patience())
        try:
            client = Client(
                address, asynchronous=True, set_as_default=False, name="autoresearch", timeout=timeout
            )
            return cls(await asyncio.wait_for(client, timeout + 2))
        except Exception as error:  # a bad certificate is any of several kinds
            raise OSError(_reason(error)) from None

    async def workers(self) -> set[str]:
        """Raises OSError once the scheduler has been lost, even if Dask has found it again."""

        async def ask() -> Any:
            return await asyncio.wait_for(self._client.nthreads(), patience())

        asking = asyncio.create_task(ask())
        try:
            while self._client.status == "running":
                if (await asyncio.wait([asking], timeout=0.1))[0]:
                    return set(asking.result())
        except Exception as error:
            raise OSError(_reason(error)) from None
        finally:
            asking.cancel()
        raise OSError("the connection was closed")

    async def greet(self, worker: str) -> None:
        try:
            release = await self._run(worker, remote.release)
        except Forgotten as failure:
            # The scheduler passes on only the text of what the worker raised.
            if re.search("ModuleNotFoundError|ImportError|AttributeError", repr(cause := failure.__cause__)):
                raise Trouble(
                    f"it cannot import this autoresearch ({cause}). Install autoresearch {RELEASE} "
                    "in the Python that runs the worker, and start it again"
                ) from None
            raise
        if release != RELEASE:
            raise Trouble(
                f"it has autoresearch {release}, and this machine has {RELEASE}. "
                "Install the same on both, and start the worker again"
            )

    async def call(self, worker: str, token: str, method: str, *arguments: object) -> Any:
        request = pickle.dumps((token, method, arguments))
        return remote.understand(await self._run(worker, remote.serve, request))

    async def _run(self, worker: str, *call: object) -> Any:
        try:
            return (await self._client.run(*call, workers=[worker]))[worker]
        except Exception as error:
            raise Forgotten(f"it does not answer ({_reason(error)})") from error

    async def evaluate(self, worker: str, token: str, ticket: Ticket) -> Any:
        key = f"autoresearch-{token}-{ticket.serial}"
        # A scheduler unpickles each task. Our function goes by its name, so that one needs only Dask.
        function = (pkgutil.resolve_name, f"{remote.__name__}:{remote.evaluate.__name__}")
        task = (operator.call, function, pickle.dumps((token, key, ticket)))
        future = None
        try:
            future = self._client.get({key: task}, key, workers=[worker], sync=False)
            try:
                answer = await future
            finally:
                future.release()
        except Exception as error:
            kind = Trouble if future and future.status == "error" else Forgotten
            raise kind(f"Dask gave up its job ({_reason(error)})") from None
        return remote.understand(answer)

    async def close(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), 2)


def _reason(error: BaseException) -> str:
    """Dask wraps what the system said in its own account of which connection that was."""
    while error.__cause__:
        error = error.__cause__
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
