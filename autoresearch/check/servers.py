"""Is there a server at each `base_url`? It is sent no key and no prompt, so asking costs nothing."""

import os
from collections.abc import Iterator

from autoresearch.config.objective import Objective
from autoresearch.proposers import kinds
from autoresearch.search.preflight import Finding


def findings(objective: Objective) -> Iterator[Finding]:
    for settings in (objective.proposer, objective.verifier):
        if settings.kind in kinds.BUILT_IN and (answer := kinds.create(settings).probe(os.environ)):
            yield Finding(settings.role, "problem" if answer[1] else "ok", answer[0])
