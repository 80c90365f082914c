"""Which account pays for each coding agent."""

import os
from collections.abc import Iterator

from autoresearch.proposers import kinds
from autoresearch.search.preflight import Finding
from autoresearch.spec.objective import Objective


def findings(objective: Objective) -> Iterator[Finding]:
    for settings in (objective.proposer, objective.verifier):
        if settings.kind == "agent" and (account := getattr(kinds.create(settings, None), "account", None)):
            words, overridden = account(os.environ)
            yield Finding("account", "warning" if overridden else "ok", words)
