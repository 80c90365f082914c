"""The logbook, and what a brief shows of it."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from autoresearch.errors import Declined, InputError
from autoresearch.evidence.journals import open_journal
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder
from autoresearch.logbook.recall import Recall
from autoresearch.proposers import replies
from autoresearch.record.run import Record
from tests.commands import in_process as api
from tests.harness import SCORE, value
from tests.meta.lab import Lab, raising
from tests.proposers.model_server import ModelServer, whole

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def here(project, monkeypatch):
    """The project, for calls of the API too."""
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    monkeypatch.chdir(project.repo)
    return project


def report(path, *messages):
    cases = (
        f'<testcase name="t{n}"><failure message="{each}"/></testcase>' for n, each in enumerate(messages)
    )
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f'<testsuite name="{Path(path).stem}">{"".join(cases)}</testsuite>')
    now = time.time()
    os.utime(path, (now, now))  # the file system's own clock lags
    return path


def counts():
    return {each["signature"].removeprefix("failure: "): each["count"] for each in api.logbook()}


def saying(hypothesis, *addresses):
    return f"echo '{json.dumps({'hypothesis': hypothesis, 'addresses': addresses})}' > $AUTORESEARCH_REPORT"


def test_each_failure_counts_once(here):
    first = api.update_logbook([report("a.xml", "disk 1 full", "disk 2 full")])
    assert (first["new_failures"], first["new_patterns"], first["patterns"][0]["confidence"]) == (2, 1, 0.5)
    assert api.update_logbook(["a.xml", shutil.copy("a.xml", "copy.xml")])["new_failures"] == 0
    assert api.update_logbook([report("b.xml", "disk 3 full")])["patterns"][0]["confidence"] == 0.75
    for line in ('{"reward": 0}\n', '{"reward": 0}\n{"reward": 1}\n'):
        with open("rewards.jsonl", "a") as file:
            file.write(line)
        assert api.update_logbook(["rewards.jsonl"])["new_failures"] == 1
    with pytest.raises(InputError, match="README"):
        api.update_logbook([report("c.xml", "other"), "README"])
    assert counts() == {"disk <n> full": 3, "unresolved: reward <n>": 2}


def test_a_record_counts_once_from_its_file_and_from_the_journal(here):
    record = {"task_class": "fix", "model": "m", "harness": "h", "evaluator": "e", "observed": "task_failure"}
    Path("record.json").write_text(json.dumps(record))
    api.record_evidence(json.dumps(record).encode(), "record.json")
    assert [api.update_logbook(paths)["new_failures"] for paths in ([], ["record.json"])] == [1, 0]


def test_status_and_pruning(here):
    api.update_logbook([report("a.xml", *["common"] * 3, *["twice"] * 2, "rare", "marked")])
    ids = {each["example"]: each["id"] for each in api.logbook()}
    assert api.mark_pattern(ids["marked"][:7], "resolved", "fixed")["status"] == "resolved"
    assert api.prune_logbook(min_count=2)["pruned"] == [ids["rare"]]
    assert api.prune_logbook(max_patterns=2)["pruned"] == [ids["twice"]]
    api.update_logbook(["a.xml"])
    assert counts() == {"common": 3, "marked": 1}
    api.mark_pattern(ids["common"], "ignored")
    api.update_logbook([report("b.xml", "common", "rare", "marked")])
    assert counts() == {"common": 4, "rare": 2, "marked": 2}
    statuses = {each["example"]: each["status"] for each in api.logbook()}
    assert statuses == {"common": "ignored", "rare": "open", "marked": "recurred"}
    with pytest.raises(InputError, match=r"^3 "):
        api.logbook_pattern("f-")


@pytest.mark.slow
def test_from_failures_to_attempts_to_another_home(here, monkeypatch):
    report("a.xml", "slow `start`", "slow `start`", "bad ending")
    assert "logbook update a.xml" in here.call("evidence", "mine", "a.xml").stdout
    here.call("logbook", "update", "a.xml")
    slow, ending = (each["id"] for each in here.json("logbook", "list"))
    here.judge(f"grep -q x src/value && echo 'ValueError: no number' && echo bye && exit 1; {SCORE}")
    run = here.search(
        f"{value(11)}; {saying('warm the cache', slow)}",
        f"{value(9)}; {saying('end it well', ending)}",
        f"echo >> README; {saying('edit the docs')}",
        value("x"),
        value("xx"),
        budget={"attempts": 4},
    )["run"]
    assert re.search(rf"{slow}\D+2\D+`` failure: slow `start` ``", api.brief(1)["brief"])
    assert "warm the cache" in here.call("logbook", "show", slow).stdout
    assert api.logbook_pattern(ending)["status"] == "addressed"

    assert api.update_logbook()["new_failures"] == 2
    here.call("resume", "--attempts", 5)
    assert api.update_logbook([run[:6], here.folder, here.folder / "tracker.db"])["new_failures"] == 1
    assert [count for name, count in counts().items() if "ValueError: no number" in name] == [2]
    assert api.prune_logbook(min_count=3, max_patterns=0)["spared"] == [slow]

    here.call("logbook", "export", "logbook.yaml")
    exported, before = Path("logbook.yaml").read_text(), api.logbook()
    again = api.update_logbook(["logbook.yaml"])
    assert (again["new_failures"], again["new_attempts"]) == (0, 0)

    here.env["AUTORESEARCH_HOME"] = str(here.root / "tonight")
    monkeypatch.setenv("AUTORESEARCH_HOME", str(here.root / "tonight"))
    with pytest.raises(Declined, match=r"logbook update logbook\.yaml"):
        api.export_logbook(Path("logbook.yaml"))
    api.update_logbook(["logbook.yaml"])
    assert api.logbook() == before and api.export_logbook()["yaml"] == exported
    assert api.update_logbook(["a.xml"])["new_failures"] == 1  # the pruned one did not travel
    here.call("evaluator", "add", here.outside / "judge.toml")
    here.search(value(12))
    page = api.brief(1)["brief"]
    assert re.search("not_better.*`warm the cache`", page) and re.search(
        "outside_mutable.*`edit the docs`", page
    )
    assert slow in page and ending not in page


def test_a_logbook_that_was_cut_or_edited(here):
    api.update_logbook([report("a.xml", "disk full")])
    text = api.export_logbook()["yaml"]
    for edited, why in [
        (text[: text.rindex("end:")], " end: "),
        (text.replace("status: open", "status: ignored"), "logbook mark"),
        (text.replace("attempts: []", "attempts: &a []").replace("withheld: []", "withheld: *a"), "aliases"),
        (text.replace("patterns:", "<<<<<<< HEAD\npatterns:"), r"YAML at line \d"),
        (re.sub("time: .*", "time: '0001-01-01T00:00:00+10:00'", text), r"\.time: "),
    ]:
        Path("edited.yaml").write_text(edited)
        with pytest.raises(InputError, match=why):
            api.update_logbook(["edited.yaml"])
    before = Path("README").read_bytes()
    with pytest.raises(Declined, match="README"):
        api.export_logbook(Path("README"))
    assert Path("README").read_bytes() == before
    with pytest.raises(InputError, match=r"nowhere/logbook\.yaml"):
        api.export_logbook(Path("nowhere/logbook.yaml"))


@pytest.mark.slow
def test_nothing_held_out_reaches_a_brief_or_an_export(here):
    outside = here.outside
    early = report(outside / "holdout/early.xml", "CANARY mined before it was registered")
    api.update_logbook(
        [early, report("flagged.xml", "CANARY flagged later"), report("open.xml", "public failure")]
    )
    here.write({"dev": "dev", "sealed": "sealed"}, outside)
    report(outside / "holdout/other.xml", "CANARY in a copy")
    held_out = "[ $AUTORESEARCH_SPLIT = dev ] || { echo CANARY of the log; grep -q 10 src/value || exit 1; }"
    here.judge(f"{held_out}; {SCORE}", splits={name: name for name in ("dev", "holdout", "sealed")})
    here.search(f"{value(9)}; {saying('fell on the holdout')}", f"{value(11)}; {saying('an idea in vain')}")
    assert here.verdicts() == ["holdout_failed", "not_better"]

    here.call("logbook", "update", "--held-out", "flagged.xml")
    later = report(outside / "holdout/later.xml", "CANARY put there since")
    copy = shutil.copy(outside / "holdout/other.xml", "copy.xml")
    paths = [later, copy, shutil.copy("flagged.xml", "again.xml"), SAMPLES / "superqode.json", here.folder]
    assert api.update_logbook(paths)["held_out"] == 5
    first = here.folder.name

    here.search(value(12))
    page = api.brief(1)["brief"]
    assert "public failure" in page and "cites-source" in page and "an idea in vain" in page
    assert "holdout" not in page[page.index("## Known failures") :]
    assert "CANARY" not in page + api.export_logbook()["yaml"] + json.dumps(api.logbook())
    api.update_logbook([first], held_out=True)
    assert "an idea in vain" not in api.brief()["brief"]


def test_a_live_run_sees_each_update_and_goes_on_without_a_damaged_logbook(here):
    here.search(f"{value(11)}; {saying('its own idea')}")
    with Record(RunFolder(here.folder)) as record:
        recall = Recall(record, pytest.fail)
        assert not recall().patterns and not list(here.home.glob("journals/*"))
        for number, message in enumerate(["one kind", "another kind"], 1):
            api.update_logbook([report("a.xml", message)])
            assert len(recall().patterns) == number and not recall().negatives
            assert recall() == Recall(record, pytest.fail)()  # as after a resume

        next(here.home.glob("journals/*/head.json")).unlink()
        warnings = []
        recall = Recall(record, warnings.append)
        assert not recall().patterns and not recall().patterns
        assert len(warnings) == 1 and "damaged" in warnings[0]


def test_the_stored_entries_keep_their_keys(here):
    api.update_logbook([report("a.xml", "disk full")])
    with open_journal(Repository.find(here.repo)) as journal:
        stored = json.loads(journal.note(journal.entries[-1], "entries"))
    assert list(stored) == ["sightings", "attempts", "marks", "withheld"] and len(stored["sightings"]) == 1


@pytest.mark.slow
def test_a_proposer_cannot_change_the_logbook(here):
    path = report(here.outside / "a.xml", "planted")
    here.search(f"autoresearch logbook update {path}", proposer={"sandbox": "off"})
    assert "person" in here.call("logs", 1).stdout and not api.logbook()


@pytest.mark.slow
def test_a_model_says_what_it_addresses(here):
    (found,) = api.update_logbook([report("a.xml", "too high")])["patterns"]
    reply = f"Hypothesis: Go up.\nPrediction: 11\n**Addresses:** `{found['id']}`, and no other.\n\n"
    assert replies.account(reply) == ("Go up.", "11")
    with ModelServer(reply + whole("src/value", "11")) as server:
        here.search(proposer=server.settings(), budget={"attempts": 1})
    assert found["id"] in server.requests[0].prompt and "`Addresses:`" in server.requests[0].prompt
    assert [each["hypothesis"] for each in api.logbook()[0]["failed_attempts"]] == ["Go up."]


@pytest.mark.slow
def test_inner_runs_get_no_logbook(here):
    lab = Lab(here).task()
    failures = report(here.outside / "a.xml", "CANARY")
    for repository in (here.repo, here.root / "toy"):
        here.call("logbook", "update", failures, cwd=repository)
    lab.battery(f"cat $AUTORESEARCH_BRIEF >> {here.outside}/inner; {raising('skill', 1)}", "true")
    here.call("meta", "run", "--max-steps", 1)
    page = (here.outside / "inner").read_text()
    assert "# Goal" in page and "CANARY" not in page
