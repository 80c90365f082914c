"""Which account pays for each coding agent."""

import os
from collections.abc import Iterator

from autoresearch.config.run import RunConfig
from autoresearch.proposers import kinds
from autoresearch.search.preflight import Finding


def findings(config: RunConfig) -> Iterator[Finding]:
    for settings in config.programs.values():
        if settings.kind in kinds.BUILT_IN and (account := kinds.create(settings).account(os.environ)):
            yield Finding("account", "warning" if account[1] else "ok", account[0])
