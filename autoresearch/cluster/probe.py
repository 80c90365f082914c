"""Find a worker's sandbox in a process of its own: the trial forks, which is not safe among Dask's threads."""

import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

from autoresearch.errors import Declined, Error
from autoresearch.home import scratch_folder
from autoresearch.process.sandbox.access import Sandbox
from autoresearch.process.sandbox.detect import detect
from autoresearch.process.supervisor import python_calling


@cache
def sandbox() -> Sandbox:
    with scratch_folder() as folder:
        done = subprocess.run(python_calling(__name__, str(folder)), capture_output=True, check=False)
    if done.returncode:
        raise Declined(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    found: Sandbox = pickle.loads(done.stdout)
    return found


def main() -> None:
    try:
        sys.stdout.buffer.write(pickle.dumps(detect(Path(sys.argv[1]))))
    except Error as error:
        sys.exit(str(error))
