"""Small tasks with a holdout, and a researcher whose program is a few lines of shell."""

import json
import sqlite3
from contextlib import closing

import tomlkit

# `skill` lowers the error on any data, and `fit` only on dev. What skill is worth on the holdout varies by seed.
JUDGE = """
awk -v skill=$(cat skill) -v fit=$(cat fit) -v seed=$AUTORESEARCH_SEED -v start=$(cat $AUTORESEARCH_DATA) \\
  -v dev=$([ $AUTORESEARCH_SPLIT = dev ] && echo 1 || echo 0) \\
  'BEGIN { luck = dev ? 1 : 1 + NOISE * ((seed + 37 * skill) % 97 / 97 - 0.5)
           printf "error: %.6f\\n", UNIT * (start - luck * skill - (dev ? fit : 0)) }'
"""
HOLDOUT = 100.0731


def raising(name, by):
    """A researcher's program."""
    return f"echo $(($(cat {name}) + {by})) > {name}"


class Lab:
    def __init__(self, project):
        self.project, self.tasks = project, []

    def task(self, name="toy", noise=0, unit=1, before="", holdout=True, evaluator=None, **keys):
        """`before` is shell that the judge runs first."""
        project, folder = self.project, self.project.root / name
        judge = project.root / f"{name}-judge"
        script = before + JUDGE.replace("NOISE", str(noise)).replace("UNIT", str(unit))
        table = {"name": name, "command": "sh {dir}/judge.sh", "files": ["judge.sh"], "metric": "error"}
        table |= {"direction": "minimize", "writable": [str(project.outside)]} | (evaluator or {})
        table["splits"] = {"dev": "dev"} | ({"holdout": "holdout"} if holdout else {})
        contents = {"judge.sh": script, "dev": "100", "holdout": str(HOLDOUT), "e.toml": tomlkit.dumps(table)}
        project.write(contents, judge)
        project.call("evaluator", "add", judge / "e.toml")
        objective = {"goal": "Lower the error.", "evaluator": name, "mutable": ["skill", "fit"]}
        objective |= {"proposer": {"kind": "manual"}, "verifier": {"remeasure": False}}
        project.write({"skill": "0\n", "fit": "0\n", "autoresearch.toml": tomlkit.dumps(objective)}, folder)
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            project.git(*command, cwd=folder)
        self.tasks.append({"objective": f"../{name}/autoresearch.toml"} | keys)
        return self

    def battery(self, first, *steps, inner=None, researcher=None, **keys):
        """`first` is the researcher's program. The outer proposer runs one of the `steps` in each attempt."""
        project = self.project
        project.write({f"step{number}.sh": step for number, step in enumerate(steps, 1)}, project.outside)
        script = f"cp $AUTORESEARCH_BRIEF {project.outside}/brief$AUTORESEARCH_ATTEMPT; . {project.outside}/step$AUTORESEARCH_ATTEMPT.sh"
        writable = {"writable": [str(project.outside)]}
        table = {
            "tasks": self.tasks,
            "inner": {
                "seeds": 1,
                "budget": {"attempts": 1, "time": "1h"},
                "proposer": {"kind": "command"} | writable,
            }
            | (inner or {}),
            "proposer": {"command": ["sh", "-c", script]} | writable,
            "selection": {"final_pairs": 0},
        }
        own = {"proposer": {"command": ["sh", "{researcher}/propose.sh"]}, "selection": {"rule": "greedy"}}
        project.commit(
            {
                "battery.toml": tomlkit.dumps(table | keys),
                "researcher.toml": tomlkit.dumps(researcher or own),
                "propose.sh": first + "\n",
            }
        )
        project.trust("battery.toml")
        return project

    def inner_events(self, run):
        with closing(sqlite3.connect(self.project.folder / "inner" / run / "tracker.db")) as database:
            return flat(
                json.loads(body) for (body,) in database.execute("SELECT body FROM events ORDER BY seq")
            )

    def events(self):
        return flat(self.project.events())


def flat(events):
    return [{"kind": event["kind"], **event["data"]} for event in events]


def becoming(program):
    """An outer proposal."""
    return f"cat > propose.sh <<'END'\n{program}\nEND\n"
