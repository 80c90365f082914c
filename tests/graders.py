"""Small tasks of pass/fail cases, whose true score is known."""

import sys

# src/value holds a skill and a name. A case passes if its difficulty under that name is below the skill.
# So another name only changes which cases pass, and the skill is the true score.
GRADER = """
import csv, json, os, random
skill, name, *memorised = open("src/value").read().split()
split, seed = os.environ["AUTORESEARCH_SPLIT"], os.environ["AUTORESEARCH_SEED"]
data = os.environ.get("AUTORESEARCH_DATA")
ids = [row["id"] for row in csv.DictReader(open(data))] if data else [f"q{n}" for n in range(100)]
cases = {id: random.Random(name + id).random() < float(skill) or id in memorised for id in ids}
chance = random.Random(seed + name + skill)
cases = {id: passed != (chance.random() < NOISE) for id, passed in cases.items()}
score = sum(cases.values()) / len(cases)
REPORT
json.dump(result, open(os.environ["AUTORESEARCH_RESULT"], "w"))
"""
WITH_CASES = 'result = {"score": score, "cases": cases}'
SCORE_ALONE = 'result = {"score": score}'


def ids(split, count):
    return [f"{split}{n}" for n in range(count)]


def grade(project, *, noise=0, report=WITH_CASES, start="0.5 first", sizes=None, **keys):
    """Register the grader. `sizes` has the number of cases of each split."""
    project.commit({"src/value": f"{start}\n"})
    project.write(
        {"grade.py": GRADER.replace("NOISE", str(noise)).replace("REPORT", report)}, project.outside
    )
    data = project.root / "data"
    for split, count in (sizes or {}).items():
        project.write({f"{split}.csv": "\n".join(["id", *ids(split, count), ""])}, data)
    splits = {split: str(data / f"{split}.csv") for split in sizes or {}}
    table = {
        "command": [sys.executable, "-S", "{dir}/grade.py"],
        "files": ["grade.py"],
        "direction": "maximize",
    }
    project.judge(**table | {"splits": splits} | keys)


def becomes(text):
    return f"echo {text} > src/value"


def search(project, *values, **keys):
    """Under the default rule."""
    selection = {"rule": None} | keys.pop("selection", {})
    return project.search(*map(becomes, values), selection=selection, **keys)
