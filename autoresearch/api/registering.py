"""The host's evaluators."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoresearch.api.common import Place, Warn, log
from autoresearch.search import runs as finder
from autoresearch.views import documents
from autoresearch.views.documents import Document

if TYPE_CHECKING:
    from autoresearch.evaluation.registry import Registration


def add_evaluator(source: Place | dict[str, Any], *, refresh: bool = False, warn: Warn = log) -> Document:
    """Register from a file, or from a table whose paths start at the current folder."""
    from autoresearch.config.evaluator import Evaluator
    from autoresearch.config.load import load, validate
    from autoresearch.evaluation import registry

    if isinstance(source, dict):
        evaluator, path = validate(Evaluator, source, "The evaluator"), None
    else:
        evaluator, path = load(Evaluator, Path(source)), Path(source).absolute()
    base = path.parent if path else finder.current_folder()
    registration, added = registry.add(evaluator, base, path, refresh=refresh)
    for script in registry.unpinned_scripts(evaluator):
        warn(
            f"{script} is not pinned, so a change to it would go unnoticed. "
            "List it in `files` (--file), and use {dir}."
        )
    if registration.environment != registry.host_environment():
        warn("PATH, HOME or LANG differs from when it was registered. To take today's, add --refresh.")
    return _evaluator(registration) | {"added": added}


def evaluators() -> list[Document]:
    from autoresearch.evaluation import registry

    return [_evaluator(registry.find(name)) for name in registry.names()]


def evaluator(reference: str) -> Document:
    from autoresearch.evaluation import registry

    found = registry.find(reference)
    versions = [{"version": each.version, "digest": each.digest} for each in registry.versions(found.name)]
    return _evaluator(found) | {"versions": versions}


def remove_evaluator(name: str) -> Document:
    from autoresearch.evaluation import registry

    origins = map(finder.origin, finder.everywhere())
    in_use = {digest for each in origins for digest in (each.get("evaluator", ""), *each.get("tasks", ()))}
    return {"name": name, "kept_for_runs": [each.digest for each in registry.remove(name, in_use)]}


def _evaluator(registration: "Registration") -> Document:
    return registration.spec | {
        "version": registration.version,
        "digest": registration.digest,
        "dir": str(registration.folder / "dir"),
        "pins": registration.pins,
        "environment": registration.environment,
        "source": registration.source,
        "registered": documents.timestamp(registration.time),
    }
