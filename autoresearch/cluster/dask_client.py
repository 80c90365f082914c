"""The connection to a scheduler. Everything passes through it, so no worker need be reachable from here."""

import asyncio
import logging
import operator
import pickle
import pkgutil
import re
from contextlib import suppress
from typing import Any, Self

from autoresearch.cluster import worker
from autoresearch.cluster.messages import RELEASE, SessionLost, WorkerError, WorkerJob
from autoresearch.errors import Halt

_CONNECT_SECONDS = 10.0  # Dask tries again until its time is up, so a wrong address takes this long
_LOGGERS = ("distributed", "distributed.client", "tornado.application")  # Dask gives each a level of its own


def silence_limit() -> float:
    """The seconds for which a scheduler, a worker or a controller may be silent. Dask has a setting for that."""
    import distributed  # noqa: F401  # importing it sets the defaults
    from dask import config, utils

    return float(utils.parse_timedelta(config.get("distributed.comm.timeouts.connect")))


class DaskClient:
    def __init__(self, client: Any) -> None:
        self._client = client

    @classmethod
    async def connect(cls, address: str) -> Self:
        """Raises OSError. Certificates come from Dask's own configuration."""
        from distributed import Client

        for name in _LOGGERS:  # each failure is reported once, by us
            logging.getLogger(name).setLevel(logging.CRITICAL)
        timeout = min(_CONNECT_SECONDS, silence_limit())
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
            return await asyncio.wait_for(self._client.nthreads(), silence_limit())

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

    async def check_release(self, address: str) -> None:
        try:
            release = await self._run(address, worker.release)
        except SessionLost as failure:
            # The scheduler passes on only the text of what the worker raised.
            if re.search("ModuleNotFoundError|ImportError|AttributeError", repr(cause := failure.__cause__)):
                raise WorkerError(
                    f"it cannot import this autoresearch ({cause}). Install autoresearch {RELEASE} "
                    "in the Python that runs the worker, and restart it"
                ) from None
            raise
        if release != RELEASE:
            raise WorkerError(
                f"it has autoresearch {release}, and this machine has {RELEASE}. "
                "Install the same on both, and restart the worker"
            )

    async def call(self, address: str, token: str, method: str, *arguments: object) -> Any:
        request = pickle.dumps((token, method, arguments))
        return _unpack(await self._run(address, worker.serve, request))

    async def _run(self, address: str, *call: object) -> Any:
        try:
            return (await self._client.run(*call, workers=[address]))[address]
        except Exception as error:
            raise SessionLost(f"it does not answer ({_reason(error)})") from error

    async def evaluate(self, address: str, token: str, job: WorkerJob) -> Any:
        key = f"autoresearch-{token}-{job.serial}"
        # A scheduler unpickles each task. Our function is passed by name, so the scheduler needs only Dask.
        function = (pkgutil.resolve_name, f"{worker.__name__}:{worker.evaluate.__name__}")
        task = (operator.call, function, pickle.dumps((token, key, job)))
        future = None
        try:
            future = self._client.get({key: task}, key, workers=[address], sync=False)
            try:
                answer = await future
            finally:
                future.release()
        except Exception as error:
            kind = WorkerError if future and future.status == "error" else SessionLost
            raise kind(f"Dask gave up its job ({_reason(error)})") from None
        return _unpack(answer)

    async def close(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), 2)


def _unpack(answer: bytes) -> Any:
    """The value in a worker's answer. Raises the error if it holds one."""
    kind, value = pickle.loads(answer)
    if kind == "provenance":
        raise Halt(kind, value)
    if kind == "error":
        raise value
    return value


def _reason(error: BaseException) -> str:
    """The first line of the root cause, which Dask wraps in a description of the connection."""
    while error.__cause__:
        error = error.__cause__
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
