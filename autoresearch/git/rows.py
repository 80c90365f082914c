"""Read an entry of a tree object that is in no repository, such as one in a bundle."""

import os

from autoresearch.util.values import Node


def decode(row: bytes) -> tuple[str, Node]:
    mode, _, name = row[:-21].partition(b" ")
    return os.fsdecode(name), Node(int(mode, 8), row[-20:].hex())
