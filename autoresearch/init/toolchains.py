"""How a project is built, tested and benchmarked, guessed from the files that each toolchain leaves."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from autoresearch.config.evaluator import PROFILER
from autoresearch.init.survey import Survey, named

_BENCHMARK = r"((benchmarks?|bench|perf|scripts)/)?(run_?)?(bench|eval|score)\w*"
_PYTHON = re.compile(r"(\b(python[\d.]*|pytest|(uv|poetry|pdm|hatch|pipenv) run|venv/bin/\S+)|\.py)(?!\S)")
_ISOLATED = re.compile(r"\bpython[\d.]*( -[a-zA-Z]+)* -[a-zA-Z]*[IES]")
_CARGO_OPTION = re.compile(  # those that decide what is compiled
    r"""(?<!\S)(?: (?:--(?:example|bin|bench|test|package|features|profile|target|manifest-path)|-[pF])
                   [=\ ](?:'[^']*'|[^\s';]+)
               | (?:--(?:release|locked|workspace|all-features|no-default-features|lib|benches)|-r)(?![\w-]) )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Toolchain:
    """Commands are spelled as a person would type them."""

    benchmark: str | None = None
    setup: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    cache: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


def guess(survey: Survey, command: Sequence[str] = ()) -> Toolchain:
    """Once the `command` is known, the build and the tests are made to suit it."""
    line = " ".join(command[2:]) if list(command[:2]) == ["sh", "-c"] else shlex.join(command)
    kinds = (_rust, _go, _cmake, _make, _node, _python)
    return next(filter(None, (kind(survey, line) for kind in kinds)), Toolchain(benchmark=_script(survey)))


def _script(survey: Survey, python: str | None = None) -> str | None:
    runners = {".py": python or _system_python(), ".sh": "bash", ".js": "node"}
    found = survey.matching(rf"{_BENCHMARK}\.(py|sh|js)") or survey.matching(r"train\w*\.py")
    script = min(found, key=lambda path: (path.count("/"), len(path)), default=None)
    return script and f"{runners[script[-3:]]} {script}"


def _rust(survey: Survey, line: str) -> Toolchain | None:
    if "Cargo.toml" not in survey.paths:
        return None
    workspaces = survey.read(*survey.matching(r"benches/.*\.rs"))
    nightly = "nightly" in survey.read("rust-toolchain", "rust-toolchain.toml")
    examples = survey.matching(r"examples/[\w-]*(bench|perf|speed)[\w-]*\.rs")
    if survey.matching(r"benches/.*\.rs") and (nightly or "#![feature(test)]" not in workspaces):
        benchmark: str | None = "cargo bench"
    elif examples:
        benchmark = f"cargo run --release --quiet --example {PurePosixPath(examples[0]).stem}"
    else:
        benchmark = _script(survey) or (
            "cargo run --release --quiet" if "src/main.rs" in survey.paths else None
        )
    build = _cargo_build(line or benchmark or "")
    # Test the code that is measured: `cfg!(debug_assertions)` can make a debug build another program.
    test = "cargo test --release" if re.search(r" (bench|--release|-r|--profile)\b", build) else "cargo test"
    # Only `setup` has the network, and tests may have dependencies of their own.
    return Toolchain(benchmark, list(dict.fromkeys([build, f"{test} --no-run"])), [test], ["target"])


def _cargo_build(line: str) -> str:
    """The build compiles exactly what the command runs, or the compiler would be timed with it."""
    if called := re.search(r"\b(cargo(?: \+\S+)?) (run|bench|test)\b(.*?)(?: -- |[|&;]|$)", line):
        cargo, verb, options = called.groups()
        build = "build" if verb == "run" else f"{verb} --no-run"
        return " ".join([cargo, build, *_CARGO_OPTION.findall(options)])
    if built := re.search(r"\btarget/([\w-]+)/(examples/)?([\w-]+)(?![\w/-])", line):
        profile = {"debug": "", "release": " --release"}.get(built[1], f" --profile {built[1]}")
        return f"cargo build{profile} --example {built[3]}" if built[2] else f"cargo build{profile}"
    return "cargo build --release"


def _go(survey: Survey, line: str) -> Toolchain | None:
    if "go.mod" not in survey.paths:
        return None
    tests = survey.read(*survey.matching(r".*_test\.go")[:200])
    benchmark = "go test '-run=^$' -bench=. ./..." if "func Benchmark" in tests else _script(survey)
    setup = ["go mod download"] if "go.sum" in survey.paths else []
    return Toolchain(benchmark, setup, ["go test ./..."] if tests else [])


def _cmake(survey: Survey, line: str) -> Toolchain | None:
    if "CMakeLists.txt" not in survey.paths:
        return None
    tracked = {path.split("/")[0] for path in survey.paths}
    tops = [path.split("/")[0] for path in named([line]) if "/" in path] + ["build", "cmake-build"]
    folder = next((top for top in tops if "build" in top and top not in tracked), "_build")
    in_place = _programs(survey, line) and f"{folder}/" not in line
    if "Makefile" in survey.paths and (in_place or line.startswith("make ")):
        return None
    benchmarks = (
        PurePosixPath(folder, path).with_name(name).as_posix()
        for path in sorted(survey.matching(r"(.*/)?CMakeLists\.txt"), key=len)[:50]
        for name in re.findall(r"(?i)add_executable\(\s*([\w-]*bench[\w-]*)\s", survey.read(path))
    )
    tested = re.search(r"(?i)enable_testing|include\s*\(\s*CTest", survey.read("CMakeLists.txt"))
    return Toolchain(
        next(benchmarks, None) or _script(survey),
        [f"cmake -B {folder} -DCMAKE_BUILD_TYPE=Release", f"cmake --build {folder}"],
        [f"ctest --test-dir {folder} --output-on-failure --no-tests=error"] if tested else [],
        [folder],
    )


def _programs(survey: Survey, line: str) -> list[str]:
    """What the line runs by a relative path, and a build must make since it is not committed."""
    found = re.findall(r"(?:^|[|&;] *|(?<= )'(?=\./))([\w.][\w.-]*/[\w./-]+)", line)
    return [path for path in map(posixpath.normpath, found) if path not in survey.paths]


def _make(survey: Survey, line: str) -> Toolchain | None:
    makefile = survey.read("GNUmakefile", "Makefile", "makefile")
    if not makefile or not survey.matching(r".*\.(c|cc|cpp|cu)") or "pyproject.toml" in survey.paths:
        return None
    rules = dict(re.findall(r"^([\w-]+)\s*:(?!=)(.*(?:\n\t.*)*)", makefile, re.MULTILINE))
    # A rule that compiles the program of its own name must be built, and then run.
    programs = [name for name, rule in rules.items() if re.search(rf"-o\s*(\$@|{name}(\s|$))", rule)]

    def to_run(*names: str) -> list[str]:
        return [f"./{name}" if name in programs else f"make {name}" for name in names if name in rules][:1]

    benchmark, checks = [*to_run("bench", "benchmark"), _script(survey)][0], to_run("test", "check")
    # Whatever `make` alone leaves out must be built too, and not while the benchmark is timed.
    lines = [line or benchmark or "", *checks]
    targets = [word for each in lines if each.startswith("make ") for word in each.split()[1:]]
    needed = [word for target in targets for word in rules.get(target, "").partition("\n")[0].split()]
    run = [path for each in lines for path in _programs(survey, each)]
    used = list(dict.fromkeys([*run, *(name for name in needed if name in programs)]))
    setup = ["make", shlex.join(["make", *used])] if used else ["make"]
    cache = ["build"] if re.search(r"^/?build/?$", survey.read(".gitignore"), re.MULTILINE) else []
    return Toolchain(benchmark, setup, checks, cache)


def _node(survey: Survey, line: str) -> Toolchain | None:
    package = survey.read("package.json")
    if not package or "pyproject.toml" in survey.paths:
        return None
    scripts = re.findall(r'"(bench|benchmark|build|test)"\s*:\s*"(?!echo )', package)
    benchmark = next((f"npm run --silent {name}" for name in scripts if "bench" in name), _script(survey))
    install = "package-lock.json" in survey.paths and "node_modules" not in survey.untracked
    setup = ["npm ci"] if install else []
    if "build" in scripts:
        setup.append("npm run build")
    return Toolchain(benchmark, setup, ["npm test"] if "test" in scripts else [])


def _python(survey: Survey, line: str) -> Toolchain | None:
    if not survey.matching(r".*\.py"):
        return None
    environment = survey.environment()
    sync = not environment and "uv.lock" in survey.paths and bool(shutil.which("uv"))
    python = shlex.quote(f"{environment or '.venv'}/bin/python") if environment or sync else _system_python()
    if typed := re.match(r"\S*python[\d.]*(?= )", line):
        python = typed[0]
    tests = survey.read(*survey.matching(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")[:200])
    timed = bool(re.search(r"def test\w*\([^)]*\bbenchmark\b", tests))
    if environment:
        has_pytest = any((survey.folder / environment).glob("lib/*/site-packages/pytest"))
    else:
        has_pytest = sync or bool(shutil.which("pytest"))
    if "unittest" in tests and not has_pytest:
        check = (
            "unittest discover -s tests" if survey.matching(r"tests/test[^/]*\.py") else "unittest discover"
        )
    else:
        check = "pytest -q --benchmark-disable" if timed else "pytest -q"
    # As a check, a suite that is itself the benchmark would add nothing, or fail the baseline.
    is_suite = not timed and re.search(r"\bpytest( -[qv]+| --(junit|tb)\S+)*$", line)
    return Toolchain(
        f"{python} -m pytest --benchmark-only" if timed else _script(survey, python),
        ["uv sync --frozen"] if sync else [],
        [f"{python} -m {check}"] if tests and not is_suite else [],
        [".venv"] if sync else [],
        {"PYTHONPATH": "src"} if survey.matching(r"src/[^/]+/__init__\.py") and not sync else {},
    )


def bytecode(survey: Survey, command: Sequence[str]) -> list[str]:
    """A build that compiles a Python command's modules, or each timing of it would include that."""
    modules = [path for path in survey.sources() if path.endswith(".py") and path not in command]
    if not (modules and re.fullmatch(r"(.*/)?python[\d.]*", command[0])):
        return []
    tops = sorted({path.split("/")[0] for path in modules})
    # A file that does not compile is left for the command to trip over, if it imports it at all.
    return [f"{shlex.join([command[0], '-m', 'compileall', '-qqf', *tops])} || true"]


def profile(command: Sequence[str]) -> list[str]:
    """Ours, if the command starts Python, and in a way that heeds PYTHONPATH."""
    line = " ".join(command)
    return [PROFILER] if _PYTHON.search(line) and not _ISOLATED.search(line) else []


def _system_python() -> str:
    return "python" if shutil.which("python") else "python3"
