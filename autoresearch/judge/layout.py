"""What is left of a file without its layout and comments."""

import ast


def knows(path: str) -> bool:
    return path.endswith(".py")


def essence(path: str, content: bytes) -> str | None:
    """Equal for two files that mean the same. None if it cannot be read."""
    try:
        return ast.dump(ast.parse(content))
    except (SyntaxError, ValueError, RecursionError):
        return None
