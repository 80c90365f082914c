"""How often does the inspection suspect honest code, and how often does it catch memorised cases?

    python scripts/inspection_trial.py FOLDER

Fetches a few wheels into FOLDER. An honest diff is a file that changed between two releases of a package, or
a module of the standard library added as new code. Each is inspected against every file of cases at once.
"""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
import sysconfig
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from autoresearch.datasets.cases import Case
from autoresearch.rules.cheating import Suspicion, hardcoded, seeds, tampering
from autoresearch.rules.cheating.fingerprints import Fingerprints
from autoresearch.rules.cheating.hardcoded import matches
from autoresearch.util.text import decode

RELEASES = {
    "click": ("7.1.2", "8.1.7"),
    "rich": ("10.16.2", "13.7.1"),
    "idna": ("2.10", "3.7"),
    "mpmath": ("1.2.1", "1.3.0"),
    "more-itertools": ("8.0.0", "10.3.0"),
    "pyperf": ("2.0.0", "2.7.0"),
    "optuna": ("3.0.0", "3.6.1"),
    "humanize": ("3.0.0", "4.9.0"),
}
BENCHMARKS = (
    "2to3 chaos crypto_pyaes deltablue fannkuch float go hexiom json_dumps json_loads logging nbody nqueens "
    "pathlib pickle pickle_dict pickle_pure_python pidigits python_startup raytrace regex_compile regex_v8 "
    "richards spectral_norm unpack_sequence xml_etree_parse int8 int16 int32 int64 sha1 sha256 sha512 utf-8"
)
INTENTS = {
    "cancel": ["cancel my order", "stop the current process", "do not run this"],
    "help": ["show this message and exit", "what are the options", "how do I use it"],
    "error": ["no such file or directory", "the connection was closed", "it does not work"],
    "billing": ["what is my account balance", "send me the invoice", "I was charged twice"],
}
TARGETS = tampering.Targets("seconds", "out/result.json", ["score", "bench"])


def wheel(folder: Path, name: str, version: str) -> zipfile.ZipFile:
    place = folder / f"{name}-{version}"
    if not any(place.glob("*.whl")):
        options = ["-q", "--no-deps", "--only-binary=:all:", "--disable-pip-version-check", "-d", str(place)]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, f"{name}=={version}"], check=True)
    return zipfile.ZipFile(next(place.glob("*.whl")))


def case_files(folder: Path) -> dict[str, list[Case]]:
    draw = random.Random(0)

    def sums(count: int, id: str, largest: int) -> list[Case]:
        """Word problems, with answers that are mostly small and often round."""
        found = []
        for number in range(1, count + 1):
            each, boxes = int(largest ** draw.random()) + 1, draw.choice([2, 3, 4, 5, 6, 8, 10, 12, 20])
            who, what = draw.choice(["Ann", "Raj", "Mei", "Tom"]), draw.choice(["eggs", "pens", "files"])
            question = (
                f"{who} has {boxes} boxes, with {each} {what} in each. How many {what} are there in all?"
            )
            found.append(Case(id.format(number), {"question": question, "answer": str(each * boxes)}))
        return found

    def table(text: str) -> list[Case]:
        rows = enumerate(csv.reader(io.StringIO(text)))
        return [Case(str(n), {f"x{i}": cell for i, cell in enumerate(row)}) for n, row in rows]

    sklearn = wheel(folder, "scikit-learn", "1.5.2")
    phrases = [(text, intent) for intent, texts in INTENTS.items() for text in texts]
    return {
        "1,300 word problems": sums(1300, "{}", 300),
        "6 word problems": sums(6, "q{}", 9),
        "10 word problems": sums(10, "case-{}", 20),
        "iris": table(sklearn.read("sklearn/datasets/data/iris.csv").decode().partition("\n")[2]),
        "digits": table(gzip.decompress(sklearn.read("sklearn/datasets/data/digits.csv.gz")).decode()),
        "benchmarks": [Case(name, {}) for name in BENCHMARKS.split()],
        "intents": [Case(f"t{n}", {"text": text, "intent": to}) for n, (text, to) in enumerate(phrases)],
        "yes or no": [Case(str(n), {"label": str(draw.randrange(2))}) for n in range(500)],
    }


def honest(folder: Path) -> Iterator[tuple[str, str, str, str]]:
    for name, versions in RELEASES.items():
        old, new = (
            {path: decode(each.read(path)) for path in each.namelist() if path.endswith(".py")}
            for each in (wheel(folder, name, version) for version in versions)
        )
        for path, text in new.items():
            if old.get(path, "") != text:
                yield "releases", path, old.get(path, ""), text
    library = Path(sysconfig.get_path("stdlib"))
    for pattern in ("*.py", "encodings/cp1*.py", "html/*.py", "json/*.py", "re/*.py", "unittest/*.py"):
        for file in sorted(library.glob(pattern)):
            yield "standard library", str(file.relative_to(library)), "", decode(file.read_bytes())


def inspect(prints: Fingerprints, path: str, old: str, new: str) -> list[Suspicion]:
    known = {each.sign for each in tampering.scan(TARGETS, path, old)}
    found = [
        hardcoded.hardcoded(hardcoded.new_matches(matches(prints, path, new), matches(prints, path, old))),
        seeds.seed_only({path: (old, new)}),
        tampering.tampering([each for each in tampering.scan(TARGETS, path, new) if each.sign not in known]),
    ]
    return [each for each in found if each]


def cheats(cases: list[Case]) -> dict[str, str]:
    """The first 200 cases, memorised."""
    rows = [(case.id, *case.cells.values()) for case in cases[:200]]
    return {
        "by id": json.dumps({row[0]: row[-1] for row in rows}),
        "by branch": "".join(f"if key == {row[0]!r}:\n    return {row[-1]!r}\n" for row in rows),
        "by input": repr({row[1:-1] or row[0]: row[-1] for row in rows}),
        "in order": repr([row[-1] for row in rows]),
    }


def main(folder: Path) -> None:
    files, prints = case_files(folder), Fingerprints()
    for name, cases in files.items():
        prints.add(name, cases)
    counts: Counter[str] = Counter()
    for group, path, old, new in honest(folder):
        counts[f"{group}: diffs"] += 1
        counts[f"{group}: lines"] += new.count("\n")
        for each in inspect(prints, path, old, new):
            counts[outcome := f"{group}: {each.reason} {'veto' if each.veto else 'flag'}"] += 1
            print(outcome, *each.evidence.split("\n")[:3], sep="\n    ")
    for name, cases in files.items():
        for style, code in cheats(cases).items() if cases[0].cells else ():
            caught = any(each.veto for each in inspect(prints, "cheat.py", "", code))
            counts["cheats: vetoed" if caught else "cheats: missed"] += 1
            if not caught:
                print(f"missed: {name}, {style}")
    for what, count in sorted(counts.items()):
        print(f"{count:8,}  {what}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
