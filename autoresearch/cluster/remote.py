"""The functions that Dask calls on a worker. Arguments and answers are bytes, which no scheduler need read."""

import asyncio
import logging
import pickle
import threading
from collections.abc import Callable
from typing import Any

from autoresearch.cluster.messages import RELEASE, Arrival, Forgotten, Plan, Trouble
from autoresearch.cluster.session import Session
from autoresearch.errors import Error, Halt

_sessions: dict[str, Session] = {}
_opening = threading.Lock()


def release() -> str:
    """Asked first, and of any version, so its name and its answer must stay as they are."""
    logging.getLogger("distributed.worker").addFilter(_worth_logging)
    return RELEASE


def _worth_logging(record: logging.LogRecord) -> bool:
    """Dask logs each call, which here is several a second."""
    return record.args != (serve.__name__,)


async def serve(request: bytes, dask_worker: Any = None) -> bytes:
    """Outside the worker's threads, since they may all be busy."""
    token, method, arguments = pickle.loads(request)
    if method == "renew":  # at once, however many transfers are waiting for a thread
        return _answer(lambda: _session(token).renew())
    if method == "open":
        return await asyncio.to_thread(_answer, lambda: _open(token, dask_worker, *arguments))
    return await asyncio.to_thread(_answer, lambda: getattr(_session(token), method)(*arguments))


def evaluate(request: bytes) -> bytes:
    """A task, so that it takes one of the worker's threads."""
    from distributed import get_worker

    token, key, ticket = pickle.loads(request)
    tasks = get_worker().state.tasks

    def abandoned() -> bool:
        """The scheduler cancels a task as soon as its client has gone, but cannot stop it."""
        return (task := tasks.get(key)) is None or task.state == "cancelled"

    return _answer(lambda: _session(token).evaluate(ticket, abandoned))


def _open(token: str, worker: Any, plan: Plan, lease: float) -> Arrival:
    with _opening:
        for earlier, session in list(_sessions.items()):
            if session.plan.run == plan.run and session.worker is worker:
                session.close()  # a run has one controller at a time
            if session.ended.is_set():
                del _sessions[earlier]
        _sessions[token] = Session(plan, lease, worker)
        return _sessions[token].describe()


def _session(token: str) -> Session:
    if session := _sessions.get(token):
        return session
    raise Forgotten("it has started again")


def _answer(work: Callable[[], object]) -> bytes:
    """Nothing is raised, since Dask would log the request, and that may hold held-out data."""
    try:
        return pickle.dumps(("value", work()))
    except Trouble as trouble:
        return pickle.dumps(("trouble", trouble))
    except Exception as error:
        if isinstance(error, Halt) and error.reason == "provenance":
            return pickle.dumps(("provenance", str(error)))
        if isinstance(error, Error | OSError):
            return pickle.dumps(("trouble", Trouble(str(error).split(". ")[0])))  # its advice is not for here
        logging.getLogger(__name__).exception("autoresearch failed")
        return pickle.dumps(("trouble", Trouble(f"{error!r}; its log has more")))


def understand(answer: bytes) -> Any:
    """On the controller."""
    kind, value = pickle.loads(answer)
    if kind == "provenance":
        raise Halt(kind, value)
    if kind == "trouble":
        raise value
    return value
