"""Some steps are a person's to take, and the record says whose and why."""

import getpass
import os
from contextlib import suppress

from autoresearch.config import secrets
from autoresearch.errors import Declined, InputError
from autoresearch.git.command import git, line
from autoresearch.process.supervisor import in_a_job
from autoresearch.record.state import State
from autoresearch.search import runs
from autoresearch.util import limits
from autoresearch.util.text import one_line


def person(action: str) -> str:
    """The name of whoever is at the keyboard. `action` completes "Only a person can ..."."""
    if in_a_job():
        raise Declined(
            f"Only a person can {action}, and this command runs inside a proposer or an evaluator. "
            "Run it from a terminal of your own."
        )
    named = line(git(runs.current_folder(), "config", "user.name", ok=(0, 1)))
    with suppress(KeyError, OSError):  # a container's user may have no name
        named = named or getpass.getuser()
    return one_line(named, 100) or f"uid {os.getuid()}"


def reason(state: State, given: str | None, option: str) -> str:
    """What the person gave to `option`, fit to be recorded."""
    if given is None:
        return ""
    if not given.strip() or len(given) > limits.GUIDANCE_CHARACTERS:
        raise InputError(f"Give {option} a text of 1 to {limits.GUIDANCE_CHARACTERS:,} characters.")
    return secrets.redactor(state.config).hide_text(given.strip())
