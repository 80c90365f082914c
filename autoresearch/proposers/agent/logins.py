"""The controller's handle on the keeper of a job's login: see keeper.py."""

import dataclasses
import json
import select
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from autoresearch.process.supervisor import python_calling
from autoresearch.proposers.agent.keeper import EvaluationJob


@dataclass
class Ending:
    """Known once the job has ended."""

    hindered: bool = False  # it could not renew its login, or another did so under it
    trouble: str = ""  # completes a sentence about the login


@contextmanager
def kept(orders: Sequence[EvaluationJob], poll: Callable[[], object]) -> Iterator[Ending]:
    """Waits while another job or session renews a token that has run out."""
    ending = Ending()
    if not orders:
        yield ending
        return
    argv = python_calling(f"{__package__}.keeper", json.dumps(list(map(dataclasses.asdict, orders))))
    pipe = subprocess.PIPE
    keeper = subprocess.Popen(
        argv, cwd="/", bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    assert keeper.stdout
    try:
        answer = select.poll()
        answer.register(keeper.stdout, select.POLLIN)
        while not answer.poll(100):
            poll()
        keeper.stdout.readline()  # if it has died, the job has no copy to renew
        yield ending
    finally:
        said, errors = keeper.communicate(b".")
    cause = errors.decode(errors="replace").strip().rpartition("\n")[2] or f"status {keeper.returncode}"
    vars(ending).update(json.loads(said) if said else {"trouble": f"lost the process that kept it ({cause})"})
