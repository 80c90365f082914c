"""Identifies a built tree."""

from typing import NamedTuple


class WorkspaceKey(NamedTuple):
    """Jobs with the same key may reuse each other's build."""

    attempt: int
    cold: bool = False
    split: str = "dev"
