"""Whether a run may use a scheduler, which is decided before anything connects to it."""

import importlib.util
import ipaddress
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from autoresearch.config import fields
from autoresearch.errors import InputError
from autoresearch.evaluation import python


def choose(given: str | None, wished: str | None, held_out: bool) -> str | None:
    """What is `given` on the command line is the user's word. The objective's `wished` may need it."""
    if given is not None:
        return parse(given)
    if wished:
        require_dask()
        require_consent(wished, held_out)
    return wished


def parse(given: str) -> str | None:
    if given.strip().lower() == "none":
        return None
    try:
        address = fields.scheduler(given)
    except ValueError as error:
        raise InputError(f"--scheduler: {error}, or `none` for this machine.") from None
    require_dask()
    return address


def require_dask() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise InputError(
            "A scheduler needs Dask, which is not installed. Install the `cluster` extra, as with "
            "`pip install '.[cluster]'` in autoresearch's folder, or measure here with `--scheduler none`."
        )


def require_consent(address: str, held_out: bool) -> None:
    """For an address that an objective names. A repository can bring that file, so it is not the user's word.

    The host's own certificates vouch for a tls:// scheduler, and one on loopback was started on this host.
    """
    if os.environ.get("DASK_SCHEDULER_ADDRESS") == address:
        return
    if held_out:
        risk = "would be sent the held-out data"
    elif address.startswith("tls://") or _is_loopback(address):
        return
    else:
        risk = "would be sent the evaluator's files, and could run code on this machine"
    raise InputError(
        f"The objective names the scheduler {address}, which {risk}. A file in a repository cannot decide that. "
        f"If the cluster is yours, add `--scheduler {address}`, or set DASK_SCHEDULER_ADDRESS to it. "
        "To measure on this machine, add `--scheduler none`."
    )


def _is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refuse_environments(checkout: Path, links: Iterable[str]) -> None:
    for link in links:
        if python.is_virtual_environment(checkout / link) or (checkout / link / "conda-meta").is_dir():
            raise InputError(
                f"The evaluator links {link}, a Python environment, which works only where it was made and so "
                "cannot be sent to a cluster. Remove it from `link`. Then install its packages on the workers "
                "and use {python}; or have `setup` make the environment, and list it under `cache`."
            )


def key_files() -> list[str] | None:
    """The private keys in Dask's configuration. None if one is written out there, and so cannot be hidden."""
    require_dask()
    import dask.config

    tls = dask.config.get("distributed.comm.tls", {})
    tables = (tls.get(role) or {} for role in ("client", "worker", "scheduler"))
    keys = [key for table in tables if (key := table.get("key") or table.get("cert"))]  # that may hold both
    return None if any("\n" in key for key in keys) else list(map(os.path.realpath, keys))
