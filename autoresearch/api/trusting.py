"""Consent to settings that reach outside the sandbox."""

from pathlib import Path

from autoresearch.api.common import Place
from autoresearch.search import consent
from autoresearch.search import runs as finder
from autoresearch.search.consent import Trust
from autoresearch.views.documents import Document


def trust(file: Place = "autoresearch.toml", *, trust: Trust = False) -> Document:
    """Agree to what an objective or a battery needs, and run nothing."""
    from autoresearch.commands import trust as command

    repository, allowed = command.trust(Path(file), trust)
    return {
        "repository": str(repository.root),
        "allowed": [
            {"file": str(each.file), "key": each.key, "value": each.value, "allows": each.allows}
            for each in allowed
        ],
    }


def revoke_trust(file: Place = "autoresearch.toml") -> Document:
    """Forget all that was agreed to for the file's repository."""
    repository = finder.start_for(Path(file))[0]
    consent.revoke(repository)
    return {"repository": str(repository.root), "allowed": []}
