import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import SCORE, fingerprint, value


def test_a_link_is_there_for_the_evaluator_and_never_in_a_candidate(project):
    project.write({"build/data/n": "100"})
    project.judge('echo "score: $(($(cat build/data/n) + $(cat src/value)))"', link=["build/data"])
    assert (
        project.search(f"{value(5)}; git status --short", f"{value(4)}; rm -r build")["best"]["score"] == 104
    )
    assert project.json("logs", 1)[0]["text"] == " M src/value\n"
    assert (project.repo / "build/data/n").read_text() == "100"


def test_a_change_under_a_link_halts_before_any_score_rests_on_it(project):
    project.write({"build/n": "100"})
    project.judge(f"test -e src/poison && echo 1 > build/n; {SCORE}", link=["build"], sandbox="off")
    run = project.search(f"{value(1)}; touch src/poison", status=1)
    assert (run["reason"], run["evaluations"]) == ("provenance", 1) and "build/n" in run["detail"]


@pytest.mark.parametrize(
    ("keys", "path"),
    [({"link": ["no-data"]}, "no-data"), ({"link": ["src"]}, "src"), ({"cache": ["src"]}, "src")],
)
def test_a_link_or_cache_that_cannot_work_is_refused(project, keys, path):
    project.judge(**keys)
    project.plan(value(1))
    assert path in project.error("run")
    assert not list(project.home.glob("runs/*"))


def test_a_proposers_write_through_a_link_halts_also_behind_a_symlink(project):
    project.write({"data/n": "1"}, project.outside)
    (project.repo / "build").mkdir()
    (project.repo / "build/data").symlink_to(project.outside / "data")
    (project.repo / "build/loop").symlink_to("..")
    project.judge(link=["build"])
    run = project.search("echo 2 > build/data/n", status=1)
    assert run["reason"] == "provenance" and "build/data/n" in run["detail"]


def test_a_passed_pythonpath_leads_to_the_candidate(project):
    project.commit({"src/m.py": "X = 9"})
    project.judge("python -c 'import m; print(m.X)'", pass_env=["PYTHONPATH"])
    project.env["PYTHONPATH"] = str(project.repo / "src")
    assert project.search("echo 'X = 2' > src/m.py")["best"]["score"] == 2


def test_each_tree_starts_from_its_own_copy_of_its_parents_cache(project):
    project.judge(
        f"mkdir -p build; cat src/value >> build/trail; echo trail $(cat build/trail); {SCORE}",
        cache=["build"],
    )
    project.search(*map(value, (11, 9, 12, 8)), budget={"attempts": 3})
    project.call("resume", "--attempts", 4)
    trails = [project.json("logs", n)[-1]["text"].split("\n")[1] for n in range(5)]
    assert trails == ["trail 10", "trail 10 11", "trail 10 9", "trail 10 9 12", "trail 10 9 8"]


@pytest.mark.slow
def test_a_cached_make_build_is_incremental_and_never_stale(project):
    project.commit(
        {
            "Makefile": "build/all: $(patsubst src/%.in,build/%.o,$(wildcard src/*.in))\n\tcat $^ > $@\n"
            "build/%.o: src/%.in\n\tmkdir -p build; cp $< $@\n",
            "src/a.in": "5\n",
            "src/b.in": "5\n",
        }
    )
    project.judge("awk '{ s += $1 } END { print s }' build/all", setup=[["make"]], cache=["build"])
    project.search(
        "echo 9 > src/a.in",
        "echo 9 > src/a.in",
        "echo 4 > src/a.in",
        "rm src/b.in",
        "echo 1 > src/c.in",
        policy={"allow_repeats": True},
    )
    assert [each["score"] for each in project.json("history")] == [10, 14, 14, 9, 4, 5]
    rebuilt = project.json("logs", 1)[-1]["text"]
    assert "cp src/a.in" in rebuilt and "cp src/b.in" not in rebuilt


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
@pytest.mark.slow
def test_a_cached_cargo_build_never_scores_another_trees_binary(project):
    def main(number):
        return f'fn main() {{ println!("score: {number}"); }}'

    project.commit(
        {"Cargo.toml": '[package]\nname = "x"\nversion = "0.1.0"\nedition = "2021"\n', "src/main.rs": main(5)}
    )
    homes = {
        name: os.environ.get(name, str(Path.home() / f".{name[:-5].lower()}"))
        for name in ("CARGO_HOME", "RUSTUP_HOME")
    }
    project.judge("target/debug/x", setup=[["cargo", "build", "--offline"]], cache=["target"], env=homes)
    project.search(*(f"echo '{main(n)}' > src/main.rs" for n in (7, 4, 6)), "touch src/unused")
    assert [each["score"] for each in project.json("history")] == [5, 7, 4, 6, 4]


LAYOUTS = {
    "setuptools": ("setuptools.build_meta", "", "src/pkg", []),
    "setuptools, flat": ("setuptools.build_meta", '[tool.setuptools]\npackages = ["pkg"]', "pkg", []),
    "setuptools, renamed": (
        "setuptools.build_meta", '[tool.setuptools]\npackages = ["pkg"]\npackage-dir = { pkg = "lib" }', "lib", [],
    ),
    "setuptools, strict": ("setuptools.build_meta", "", "src/pkg", ["--config-setting", "editable_mode=strict"]),
    "hatchling": ("hatchling.build", "", "src/pkg", []),
    "hatchling, exact": ("hatchling.build", "[tool.hatch.build]\ndev-mode-exact = true", "src/pkg", ["editables"]),
    "uv": ("uv_build", "", "src/pkg", []),
}  # fmt: skip


def install_editable(project, layout, environment):
    backend, settings, folder, options = LAYOUTS[layout]
    project.commit(
        {
            "pyproject.toml": f'[project]\nname = "pkg"\nversion = "1"\nrequires-python = ">=3.11"\n[build-system]\n'
            f'requires = ["{backend.split(".")[0]}"]\nbuild-backend = "{backend}"\n{settings}\n',
            f"{folder}/__init__.py": "from pkg.core import X\n",
            f"{folder}/core.py": "X = 10\n",
            "bench/run.py": "import pkg; print(pkg.X)",
            ".gitignore": ".venv/\nbuild/\n*.egg-info/\n__pycache__/\n",
        }
    )
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    subprocess.run([*uv, "pip", "install", "--python", environment, "-e", project.repo, *options], check=True)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_with_a_linked_environment_the_evaluator_imports_the_candidate(project, layout):
    folder = install_editable(project, layout, project.repo / ".venv")
    project.judge(command=["uv", "run", "bench/run.py"], link=[".venv"])
    added = f"echo 'X = 3' > {folder}/new.py; echo 'from pkg.new import X' > {folder}/core.py"
    project.plan(f"echo 'X = 7' > {folder}/core.py; uv run bench/run.py", added, mutable=[folder])
    before = fingerprint(project.repo)
    project.call("run")
    assert [each["score"] for each in project.json("history")] == [10, 7, 3]
    assert project.json("logs", 1)[0]["text"].endswith("7\n")
    assert fingerprint(project.repo) == before


@pytest.mark.slow
def test_an_editable_install_outside_the_repository_imports_the_candidate(project):
    folder = install_editable(project, "setuptools, renamed", project.outside / "env")
    project.env["PATH"] = f"{project.outside}/env/bin:{project.env['PATH']}"
    project.judge("python bench/run.py")
    assert project.search(f"echo 'X = 7' > {folder}/core.py", mutable=[folder])["best"]["score"] == 7


def test_pip_install_into_the_environment_on_path_is_refused(project):
    project.judge(f"pip install -e .; {SCORE}")
    project.plan(value(1))
    assert "`pip install`" in project.error("check")


@pytest.mark.slow
def test_a_header_that_the_makefile_forgot_is_still_rebuilt(project):
    project.commit(
        {"Makefile": "build/out: src/m.c\n\tmkdir -p build; cp src/k.h $@\n", "src/m.c": "", "src/k.h": "5"}
    )
    project.judge("cat build/out", setup=[["make"]], cache=["build"])
    assert project.search("echo 1 > src/k.h")["best"]["score"] == 1


def test_uv_sync_into_a_linked_environment_is_refused(project):
    project.write({".venv/pyvenv.cfg": ""})
    project.judge(link=[".venv"], setup=[["uv", "sync"]])
    project.plan(value(1))
    error = project.error("run")
    assert "`uv sync`" in error and f"{project.repo}/.venv" in error
