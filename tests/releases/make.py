"""Makes this release's fixture. Once the release is out, that fixture is never made again.

python -m tests.releases.make
"""

import getpass
import json
import os
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import autoresearch
from tests.harness import Project
from tests.releases import fixture, story

KEPT = ("home", "repo", "outside", "researcher", "toy", "toy-judge")


@contextmanager
def somewhere():
    """Under a neutral name that no other machine has, so that wherever it is unpacked it has moved."""
    with (
        tempfile.TemporaryDirectory(prefix="fixture-", dir="/tmp") as root,
        closing(Project(Path(root).resolve())) as project,
    ):
        project.env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
        project.env["GIT_TEMPLATE_DIR"] = ""  # no sample hooks
        yield project


def everything_in(root):
    """Also what is stored compressed."""
    for path in root.rglob("*"):
        if path.is_symlink():
            yield path, os.fsencode(os.readlink(path))
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path) as bundle:
                yield path, b"".join(map(bundle.read, bundle.namelist()))
        elif path.is_file():
            yield path, path.read_bytes()
        elif path.suffix == ".git" or path.name == ".git":
            objects = ["git", "--git-dir", path, "cat-file", "--batch-all-objects", "--batch"]
            yield path, subprocess.check_output(objects)


def require_neutral(contents):
    places = (Path.home(), Path(sys.prefix), Path(sys.base_prefix), fixture.FOLDER.parents[1])
    names = (socket.gethostname(), getpass.getuser())  # which may be short, or ordinary words
    ours = [re.escape(f"{place}/") for place in places] + [rf'["@]{re.escape(name)}["@:/>]' for name in names]
    pattern = re.compile("|".join(ours).encode())
    found = {(str(path), word) for path, content in contents for word in pattern.findall(content)}
    assert not found, f"This machine shows: {sorted(found)}"


def pack(root, archive):
    def nobodys(member):
        if "layer" in Path(member.name).parts:  # a sandbox's, with folders that only root could unpack
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:xz") as opened:
        for name in KEPT:
            opened.add(root / name, name, filter=nobodys)


def questions(project):
    """Each command that only reads, and the repository to run it in."""
    first, *others = (each["run"] for each in fixture.ask(project, "repo", "runs"))
    (pattern, *_) = (each["id"] for each in fixture.ask(project, "repo", "logbook list"))
    commands = ["runs", "runs --all", "evaluator list", "evaluator show sum", "audit --list"]
    commands += ["evidence list", "evidence summary --no-runs", "evidence mine"]
    commands += ["logbook list", f"logbook show {pattern}", "logbook export"]
    commands += ["verify --journal", "verify ../outside/bundle.zip"]
    for run in (first, *others):
        commands += [f"{each} --run {run}" for each in ("status", "history", "show 1 --held-out", "verify")]
    commands += [
        f"{each} --run {first}" for each in ("show 2", "show 6", "diff", "diff 4", "logs 3", "brief 4")
    ]
    inner = next(project.home.glob("runs/*/inner/[!.]*")).name
    meta = ["status", "history", "meta report --runs", "verify", f"history --run {inner}"]
    return {"repo": commands, "researcher": meta}


def main():
    release = autoresearch.__version__
    with somewhere() as project:
        story.tell(project)
        for lock in project.home.rglob("controller.lock"):
            lock.write_text(lock.read_text().replace(json.dumps(socket.gethostname()), '"elsewhere"'))
        pack(project.root, fixture.archive_of(release))
    with somewhere() as project:
        fixture.unpack(fixture.archive_of(release), project.root)
        require_neutral(everything_in(project.root))
        missing = fixture.KINDS - fixture.kinds_in(project.home)
        assert not missing, f"Add to story.py what makes {sorted(missing)}."
        answers = {
            repository: {command: fixture.ask(project, repository, command) for command in commands}
            for repository, commands in questions(project).items()
        }
    text = json.dumps({"answers": answers, "end": story.END}, indent=0)
    require_neutral([("the answers", text.encode())])
    fixture.answers_of(release).write_text(text + "\n")


if __name__ == "__main__":
    main()
