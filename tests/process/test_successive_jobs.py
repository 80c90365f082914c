"""Jobs that follow each other under one supervisor each get a clean, current sandbox."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from autoresearch.errors import Halt
from autoresearch.evaluation import confinement, temp
from autoresearch.git.worktree import Worktree
from autoresearch.process import supervisor as supervisors
from autoresearch.process.job import Job
from autoresearch.process.sandbox.kernel import KEPT_CAPABILITIES
from autoresearch.process.supervisor import Supervisor
from tests.harness import until
from tests.process.test_sandbox import abilities


class Jobs:
    def __init__(self, root, supervisor):
        self.root, self.supervisor = root, supervisor
        for name in ("home/.cache/tool", "records/bench/tree", "shared/data/folder"):
            (root / name).mkdir(parents=True)
        for name in ("home/.cache/tool/model", "shared/data/labels", "shared/data/folder/labels"):
            (root / name).write_text("old\n")
        self.worktree = Worktree(None, root / "records/bench")
        hidden = ("records", "shared/data/labels", "shared/data/folder", "shared/data/later")
        self.confinement = confinement.Confinement(
            abilities("landlock"), [str(root / name) for name in hidden], writable=[str(root / "shared")]
        )

    def job(self, argv, cwd=None, **env):
        temp.renew(self.worktree)
        env |= {"PATH": os.environ["PATH"], "HOME": str(self.root / "home")}
        job = Job(argv, str(cwd or self.root), env, 60)
        return self.confinement.confine(job, self.worktree, write=[], network=False)

    def run(self, argv, **options):
        return self.supervisor.run(self.job(argv, **options))

    def sh(self, script):
        return self.run(["sh", "-c", script]).stdout.decode().strip()


@pytest.fixture(params=["as it is", "in a user namespace"])
def jobs(request, tmp_path, monkeypatch):
    if not abilities("landlock").overlays:
        pytest.skip("needs Landlock, namespaces and overlays")
    if request.param != "as it is":
        if os.geteuid():
            pytest.skip("only root has a choice")
        plain, without = supervisors.python_command, ["setpriv", "--bounding-set=-sys_admin"]
        monkeypatch.setattr(supervisors, "python_command", lambda *words: [*without, *plain(*words)])
    with Supervisor(tmp_path / "supervisors") as supervisor:
        yield Jobs(tmp_path, supervisor)


def test_nothing_that_a_job_leaves_reaches_the_next(jobs):
    python = f"{sys.executable} -Sc"
    traces = {
        "echo > /dev/shm/left": "ls /dev/shm/left",
        "chmod 700 /dev/shm": "stat -c %a /dev/shm",
        "echo new > ~/.cache/tool/model": "cat ~/.cache/tool/model",
        "rm -r ~/.cache/tool": "ls ~/.cache",
        "touch -d 2001-01-01 ~/.cache": "find ~/.cache -maxdepth 0 -mtime +99",
        "ipcmk -Q": "wc -l < /proc/sysvipc/msg",
        f"{python} 'import _socket; _socket.socket().connect_ex((\"127.0.0.1\", 9))'": "grep lo: /proc/net/dev",
    }
    for write, look in traces.items():
        clean = jobs.sh(look)
        assert jobs.sh(f"({write}) > /dev/null; {look}") != clean, write
        assert jobs.sh(look) == clean, write


def test_a_job_sees_the_caches_as_they_are_now(jobs):
    cache = jobs.root / "home/.cache/tool"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as shm:
        look = f"cat ~/.cache/tool/model ~/.cache/tool/added {shm}/added"
        jobs.sh(look)
        (cache / "model").unlink()
        for path in (cache / "model", cache / "added", Path(shm, "added")):
            path.write_text("new\n")
        assert jobs.sh(look).split() == ["new"] * 3
    shutil.rmtree(cache.parent)
    (jobs.root / "home/.npm").mkdir()
    assert jobs.sh("touch ~/.npm/a ~/.cache/b; ls ~/.cache ~/.npm | grep -v /").split() == ["b", "a"]
    assert not os.listdir(jobs.root / "home/.npm")


@pytest.mark.parametrize(
    "change",
    [
        "rm labels; echo new > labels",
        "ln labels twin; rm labels; mv twin labels",
        "ln labels twin; mv labels old; mv twin labels",
        "rm -r folder; mkdir folder; echo new > folder/labels",
        "echo new > later",
        "cd ..; mv data old; mkdir data; mv old/* data",
    ],
)
def test_what_is_hidden_stays_hidden_when_it_is_replaced(jobs, change):
    look = "cat shared/data/labels shared/data/folder/labels shared/data/later"
    jobs.sh(look)
    subprocess.run(["sh", "-ec", change], cwd=jobs.root / "shared/data", check=True)
    assert jobs.sh(f"{look}; echo ran") == "ran"


def test_a_job_starts_clean_and_what_cannot_start_says_why(jobs):
    assert jobs.run(["ls", Path("/proc/self/fd")]).stdout.split() == [b"0", b"1", b"2", b"3"]
    assert jobs.run(["sh", "-c", "kill -PIPE $$"]).status == -signal.SIGPIPE
    large = dict.fromkeys("ABC", "\udcff" * 100_000)
    assert jobs.run(["printenv", "C"], **large).stdout == b"\xff" * 100_000 + b"\n"
    for argv, options, cause in (
        (["no-such-program"], {}, b"No such file or directory: 'no-such-program'"),
        (["home/.cache/tool/model"], {}, b"Permission denied"),
        (["true"], {"cwd": "/nowhere"}, b"'/nowhere'"),
        (["echo", "\0"], {}, b"null byte"),
    ):
        outcome = jobs.run(argv, **options)
        assert outcome.ending == "not_started" and cause in outcome.log
    assert jobs.sh("cat; echo ran") == "ran"


def test_a_sandbox_that_cannot_be_set_up_halts_the_run_and_runs_nothing(jobs):
    job = jobs.job(["touch", "shared/ran"])
    broken = replace(job.access, copies={str(jobs.root / "shared"): str(jobs.root / "missing")})
    with pytest.raises(Halt) as halt:
        jobs.supervisor.run(replace(job, access=broken))
    assert halt.value.reason == "sandbox" and not (jobs.root / "shared/ran").exists()
    assert jobs.supervisor.run(job).succeeded and (jobs.root / "shared/ran").exists()


def test_a_job_can_neither_remove_its_mounts_nor_regain_privileges(jobs):
    look = "cat shared/data/folder/labels"
    unmount = f"umount -l shared/data/folder; {look}"
    assert jobs.sh(f"{unmount}; unshare -rm sh -c '{unmount}'; echo ran") == "ran"
    held = int(jobs.sh("grep CapEff /proc/self/status").split()[1], 16)
    assert not held & ~sum(1 << bit for bit in KEPT_CAPABILITIES.values())


def test_the_supervisor_keeps_no_descriptor_of_an_earlier_job(jobs):
    supervisor = psutil.Process(int(jobs.sh("echo $PPID")))
    jobs.run(["no-such-program"])
    before = supervisor.num_fds()
    for argv in (["true"], ["no-such-program"]) * 5:
        jobs.run(argv)
    until(lambda: supervisor.num_fds() <= before, patience=10)


def test_a_renewed_folder_keeps_nothing_of_its_last_user(tmp_path):
    folder, elsewhere = tmp_path / "folder", tmp_path / "elsewhere"
    elsewhere.mkdir(mode=0o700)
    (elsewhere / "precious").touch()
    for change in (
        lambda: (folder / "a/b").mkdir(parents=True),
        lambda: (folder / "link").symlink_to(elsewhere),
        lambda: folder.chmod(0o500),
        lambda: os.utime(folder, (1, 1)),
        lambda: os.setxattr(folder, "user.memo", b"1"),
        lambda: (folder.rmdir(), folder.symlink_to(elsewhere)),
    ):
        temp.renew_folder(folder)
        change()
        temp.renew_folder(folder)
        status = folder.lstat()
        assert (status.st_mode, os.listdir(folder)) == (0o40700, []) and status.st_mtime > 1
        assert "user.memo" not in os.listxattr(folder) and (elsewhere / "precious").exists()
