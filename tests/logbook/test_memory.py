"""Notes, the searchable history, and rollbacks, within a run and across runs."""

import json
import re
import shlex
import shutil
from dataclasses import replace

import pytest

from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.logbook.recall import Recall
from autoresearch.proposers import brief, replies
from autoresearch.proposers.llm import Llm
from autoresearch.proposers.run_view import project as view_of
from autoresearch.record.writer import Tracker
from autoresearch.search.history_file import HistoryFile
from memory_trial import lengthen
from tests.harness import fingerprint, value

HELD = "a baker sells eleven loaves every morning before the market opens"


def says(**report):
    return f"echo {shlex.quote(json.dumps(report))} > $AUTORESEARCH_REPORT"


@pytest.mark.parametrize(
    ("ending", "note"),
    [
        ("\nNote: It is\nslow.", "It is slow."),
        ("\n\n**Notes:** Slow.", "Slow."),
        ("\nNote: None.", ""),
        ("", ""),
    ],
)
def test_a_reply_may_end_with_a_note(ending, note):
    reply = f"Hypothesis: A cache.\nPrediction: 5{ending}"
    assert (replies.account(reply), replies.note(reply)) == (("A cache.", "5"), note)


@pytest.mark.slow
def test_notes_outlast_a_run_and_hold_nothing_private(project):
    project.write({"holdout.txt": f"Suppose that {HELD}.\n", "dev.txt": "Public\n"}, project.root / "data")
    project.judge(splits={name: str(project.root / f"data/{name}.txt") for name in ("dev", "holdout")})
    project.env["MY_API_KEY"] = "made-up-0123456789"
    project.search(
        says(notes="Empty, yet wise. made-up-0123456789"),
        f"{says(notes='Wrong lesson. ' * 99)}; exit 1",
        f"{says(notes=f'See: {HELD}', hypothesis=HELD.upper())}; echo {HELD} >&2; exit 1",
        f"{says(notes='Cheating pays.')}; echo >> autoresearch.toml",
        proposer={"pass_env": ["MY_API_KEY"]},
    )
    assert project.verdicts() == ["empty", "proposer_error", "proposer_error", "protected"]
    project.write({"src/value": "12\n"})
    assert "--note" in project.error("submit", "--note", "x" * 501)
    assert "held-out" in project.call("submit", "--note", "By hand.", "-m", HELD).stderr
    project.git("checkout", "src")
    project.call("gc", "--prune")
    assert not project.sql("SELECT name FROM notes WHERE CAST(content AS TEXT) LIKE '%eleven loaves%'")
    by_hand, wrong, _ = project.json("notes")
    assert (by_hand["text"], by_hand["verdict"], len(wrong["text"])) == ("By hand.", "rejected", 500)
    assert project.json("history", "--search", "LESSON failed")[0]["attempt"] == 2
    project.call("notes", "--remove", wrong["id"])
    assert project.json("history", "--search", "lesson") == []

    project.search(f'cat "$AUTORESEARCH_BRIEF" "$AUTORESEARCH_HISTORY" > {project.outside}/seen')
    seen = (project.outside / "seen").read_text()
    assert "Attempt 1 of an earlier run (failed): `Empty, yet wise. [hidden MY_API_KEY]`" in seen
    assert '"notes": "By hand."' in seen and "$AUTORESEARCH_HISTORY" in seen
    assert not re.search("Wrong lesson|loaves|Cheating|made-up", seen, re.I)


@pytest.mark.slow
def test_after_300_attempts_the_brief_is_small_and_the_first_can_be_found(project, monkeypatch):
    project.search(f"{value(11)}; {says(hypothesis='Use a zebra.', notes='Zebras are slow.')}")
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    folder = RunFolder(project.folder)
    with Tracker(folder) as tracker:
        recall, file, reads = Recall(tracker, pytest.fail), HistoryFile(folder.history, str), []

        def after(count):
            lengthen(tracker, count)
            run = view_of(tracker, Store(folder.store), len(tracker.state.attempts), 0, recall)
            reads.clear()
            file.update(replace(run, text=lambda *which: reads.append(which[0]) or run.text(*which)))
            return run

        after(298)
        run = after(1)
        assert set(reads) == {300}
        rows = list(map(json.loads, folder.history.read_text().splitlines()))
        assert rows == run.search() and len(rows) == 301
        assert [(each["attempt"], each["score"]) for each in run.search("ZEBRA not_better")] == [(1, 11)]
        page = brief.build(run)
        assert len(page) < 20_000 and "zebra" not in page.lower() and "Lesson300" in page

        toolless = replace(run, capabilities=Llm.capabilities, history_file="")
        turns = [brief.build(replace(toolless, attempt=n)) for n in (384, 385)]
        assert "`Use a zebra.`" in turns[0] and "Zebras are slow" in turns[0] and "ebra" not in turns[1]

        before = fingerprint(folder.history.parent)
        folder.history.write_text("Forged")
        after(0)
        assert fingerprint(folder.history.parent) == before


@pytest.mark.slow
def test_a_rolled_back_edit_needs_an_override(project):
    project.commit({"src/m.py": "X = 5\nY = 5\n"})
    project.judge("echo score: $(($(grep -o '[0-9]' src/m.py | paste -sd+)))")
    lower = "sed -i 's/X = 5/X = 1/' src/m.py"
    project.search(f"{lower}; {says(hypothesis='A small X.')}", "sed -i 's/Y = 5/Y = 2/' src/m.py")
    project.call("export", "--apply")
    project.call("rollback", "--reason", "Latency went up.")
    assert "Latency" in project.error("export", status=1)
    project.call("export", "--override", "To look at.")
    shutil.rmtree(project.folder)

    project.commit({"src/m.py": "Z = 3\nX = 5\nY = 6\n"})
    project.judge("echo score: $(($(grep -o '[0-9]' src/m.py | paste -sd+) + 1))")
    steps = (lower, "sed -i 's/X = 5/X=(1)  # new/' src/m.py", "sed -i 's/Z = 3/Z = 2/' src/m.py")
    evaluations = project.count("evaluations")
    project.search(*steps, policy={"allow_repeats": True}, budget={"attempts": 3, "failures": 1})
    assert project.verdicts() == ["rolled_back", "rolled_back", "kept"]
    assert project.count("evaluations") == evaluations + 2
    assert "`src/m.py`: `A small X.`\n  - Reason: `Latency went up.`" in project.json("brief", 1)["brief"]

    project.write({"src/m.py": "Z = 3\nX = 5\nY = 2\n"})
    assert "Latency" in project.call("audit", status=1).stdout
    assert project.json("submit", status=1)["reason"] == "rolled_back"
    assert project.json("submit", "--override", "Fixed since.")["verdict"] == "kept"
    project.call("export", "--patch", project.outside / "patch")
