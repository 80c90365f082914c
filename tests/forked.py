"""Runs the command in a fork of a process that has imported it, since imports are most of a short test."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

import autoresearch

_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TMPDIR", "TZ", "AUTORESEARCH_PORTABLE")
_AT_START = {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}
_CONTEXT = multiprocessing.get_context("forkserver")


def serves(env):
    return (
        sys.platform == "linux"
        and {name: value for name, value in env.items() if name.startswith(_READ_AT_START)} == _AT_START
    )


def call(arguments, cwd, env, patience=600, prelude=""):
    """The exit status, standard output and standard error. `prelude` is Python to run first."""
    _CONTEXT.set_forkserver_preload(["tests.preloaded"])
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        process = _CONTEXT.Process(target=_main, args=(arguments, cwd, env, prelude, out.name, err.name))
        process.start()
        process.join(patience)
        if process.is_alive():
            process.kill()
            process.join()
        return process.exitcode, out.read(), err.read()


def _main(arguments, cwd, env, prelude, *outputs):
    from autoresearch import cli

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate((os.devnull, *outputs)):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), number)
    sys.argv = [str(Path(autoresearch.__file__).with_name("__main__.py")), *arguments]
    exec(prelude, {})
    cli.main()
