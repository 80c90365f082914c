"""Is there a server at each `base_url`? It is sent no key and no prompt, so asking costs nothing."""

import os
from collections.abc import Iterator

from autoresearch.search.preflight import Finding
from autoresearch.spec.objective import Objective


def findings(objective: Objective) -> Iterator[Finding]:
    for settings in (objective.proposer, objective.verifier):
        if settings.kind == "llm" and settings.base_url:
            from autoresearch.proposers.llm import endpoint, transport  # slow to load

            server = endpoint.resolve(settings, os.environ)
            if trouble := transport.probe(server):
                advice = f"Start the server, or correct `base_url` under [{settings.role}]."
                said = trouble.detail if trouble.detail.endswith((".", "?")) else f"{trouble.detail}."
                message = f"{said} {advice}" if trouble.kind == "unavailable" else said
                yield Finding(settings.role, "problem", message)
            else:
                message = (
                    f"A server listens at {server.url}. The {settings.role}'s model and key were not tried."
                )
                yield Finding(settings.role, "ok", message)
