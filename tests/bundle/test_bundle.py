import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from autoresearch.bundle import layout, summary
from autoresearch.commands.verify import verify_bundle
from autoresearch.errors import Declined, InputError
from autoresearch.record.database import TooNew
from autoresearch.util import files
from tests.harness import SCORE, Project, fingerprint, value
from tests.meta.lab import HOLDOUT, Lab, becoming, raising

PAGE = (Path(__file__).parents[2] / "docs/results.md").read_text()
HELD, SEALED, SECRET = "canary-in-the-holdout", "canary-in-the-sealed-split", "canary-in-pass-env"
JUDGE = f"""
cat $AUTORESEARCH_DATA; echo $PASSED; mkdir -p build; echo canary-in-an-artifact > build/model
if [ $AUTORESEARCH_SPLIT = dev ]; then {SCORE}; exit; fi
echo '{{"score": '$(cat src/value)'.731942, "feedback": "'$(cat $AUTORESEARCH_DATA)'"}}' > $AUTORESEARCH_RESULT
"""


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def bundled(project, *options):
    path = project.outside / f"{len(list(project.outside.glob('*.zip')))}.zip"
    project.call("report", "--bundle", path, *options)
    return path


def blob(content):
    return "objects/" + hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def events(members, prefix=""):
    return [json.loads(line) for line in members[f"{prefix}events.jsonl"].splitlines()]


def forged(members, change):
    """With every hash made again, as anyone can."""
    chain, hashes = events(members), ["0" * 64]
    change(chain)
    bodies = [files.canonical(each) for each in chain]
    for body in bodies:
        hashes.append(hashlib.sha256(f"{hashes[-1]}\n{body}".encode()).hexdigest())
    claims = json.loads(members["bundle.json"]) | {"events": len(chain), "head": hashes[-1]}
    lines = {"events.jsonl": bodies, "hashes.txt": hashes[1:], "bundle.json": [json.dumps(claims)]}
    return members | {name: "\n".join(each).encode() for name, each in lines.items()}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """An exported run that has met every kind of private data, and its bundle. Nothing changes either."""
    project = Project(tmp_path_factory.mktemp("bundle")).init()
    project.env["PASSED"] = SECRET
    project.commit({"data/holdout": HELD, "data/sealed": SEALED, "data/dev": "public\n"})
    splits = {name: str(project.repo / "data" / name) for name in ("dev", "holdout", "sealed")}
    project.judge(JUDGE, splits=splits, pass_env=["PASSED"], artifacts=["build/*"])
    report = """echo '{"hypothesis": "Eight, '$PASSED'"}' > $AUTORESEARCH_REPORT"""
    selection = {"rule": "greedy", "final_pairs": 3}
    project.search(f"{value(8)}; {report}", value(9), "echo $PASSED > src/value", selection=selection)
    project.call("unseal")
    project.call("approve", "--comment", "Looks right.")
    project.call("export")
    yield project, bundled(project)
    project.close()


@pytest.fixture
def members(shared):
    return unpacked(shared[1])


@pytest.fixture
def problem(tmp_path):
    def of(members, **options):
        found = verify_bundle(packed(tmp_path / "changed.zip", members), **options)
        assert not found["ok"] and found["shows"] is None and "does not verify" in summary.of_bundle(found)
        return found["problem"]

    return of


def test_nothing_private_travels(shared, members):
    project, everything = shared[0], b"\n".join([*members.values(), *map(str.encode, members)])
    stored = project.sql("SELECT seq, name, salt, content FROM notes")
    for canary in (HELD, SEALED, "8.731942"):
        assert any(canary.encode() in content for *_, content in stored)
    for canary in (HELD, SEALED, SECRET, "canary-in-an-artifact", ".7319"):
        assert canary.encode() not in everything
    kinds = {each["seq"]: each["kind"] for each in events(members)}
    private = [
        salt for seq, name, salt, _ in stored if name in ("held_out", "log") or "held_out" in kinds[seq]
    ]
    assert private and not any(salt in everything or salt.hex().encode() in everything for salt in private)
    assert b"Eight, [hidden PASSED]" in everything and {blob(b"8\n"), blob(b"9\n")} <= members.keys()


def test_it_verifies_without_a_home_or_a_repository(shared, blank):
    project, path = shared
    head, digest = project.json("verify")["head"], project.json("status")["evaluator"]["digest"]
    shutil.copy(path, blank.repo / "run.zip")
    blank.env = {name: each for name, each in blank.env.items() if name != "HOME"} | {"PATH": ""}
    before = fingerprint(blank.root)
    out, err = (process := blank.spawn("verify", "run.zip")).communicate()
    assert (process.returncode, err) == (0, "") and fingerprint(blank.root) == before
    for expected in (head, f"judge@{digest}", "a gain of 2 ", "--head HASH"):
        assert expected in out
    assert re.search(r"attempt 1 approved by Test.*Looks right.\n.*attempt 1 exported by Test.*branch", out)


def test_exit_statuses(shared, tmp_path):
    project, path = shared
    head, before = project.json("verify")["head"], path.read_bytes()
    assert project.json("verify", path, "--head", head.upper())["shows"]["gain"]["estimate"] == 2
    for target in ([path], []):
        found = project.json("verify", *target, "--head", "a" * 64, status=1)
        assert (found["ok"], found["event"], found["head"]) == (False, None, head)
    assert "64" in project.error("verify", path, "--head", head[:12])
    assert "--run" in project.error("verify", path, "--run", "a")
    assert "README" in project.error("verify", "README")
    assert str(path) in project.error("report", "--bundle", path, status=1)
    assert "no/run.zip" in project.error("report", "--bundle", tmp_path / "no/run.zip")
    assert path.read_bytes() == before == bundled(project).read_bytes()


def test_the_documented_scripts_need_no_package(shared, members, project, tmp_path):
    check, load = (
        [sys.executable, "-I", "-S", "-c", each] for each in re.findall(r"```python\n(.*?)```", PAGE, re.S)
    )
    found = verify_bundle(shared[1])
    assert subprocess.check_output([*check, shared[1]], text=True).strip() == found["head"]
    altered = packed(tmp_path / "altered.zip", members | {blob(b"8\n"): b"blob 2\x007\n"})
    assert subprocess.run([*check, altered], capture_output=True).returncode == 1
    subprocess.run([*load, shared[1]], cwd=project.repo, check=True)
    assert project.git("show", f"{found['shows']['best']['tree']}:src/value") == "8"


def test_the_documented_notes_are_those_that_travel():
    documented = {"yes": {}, "no": {}}
    for kinds, names, outer in re.findall(r"^\| (`.*`) \| (`.*`) \| (yes|no) \|$", PAGE, re.M):
        documented[outer] |= dict.fromkeys(re.findall(r"\w+", kinds), tuple(re.findall(r"\w+", names)))
    assert documented == {"yes": layout._AUTHORS_NOTES, "no": layout._EVALUATORS_NOTES}


def test_no_member_can_be_dropped_or_altered(members, problem):
    for name in members.keys() - {"bundle.json"}:
        assert "missing" in problem({other: each for other, each in members.items() if other != name}), name
        assert re.search(
            "altered|edited", problem(members | {name: bytes([members[name][0] ^ 1]) + members[name][1:]})
        ), name


def test_an_altered_event_is_named(members, problem):
    seq = next(each["seq"] for each in events(members) if each["data"].get("score") == 8)
    edited = members["events.jsonl"].replace(b'"score":8.0', b'"score":7.0', 1)
    assert problem(members | {"events.jsonl": edited}).startswith(f"event {seq} was edited")


def test_a_cut_tail_and_a_forged_chain(members, problem, tmp_path):
    head, count = json.loads(members["bundle.json"])["head"], len(events(members))
    cut = {name: b"\n".join(members[name].splitlines()[:-1]) for name in ("events.jsonl", "hashes.txt")}
    assert f"event {count} is missing" in problem(members | cut)

    shorter = forged(members, list.pop)
    shows = verify_bundle(packed(tmp_path / "short.zip", shorter))["shows"]
    assert [each["step"] for each in shows["promotion"]] == ["approved"]
    assert "given head" in problem(shorter, head=head)

    longer = forged(members, lambda chain: chain.append(chain[-1] | {"seq": count + 1, "request": None}))
    assert f"event {count + 1}" in problem(longer, head=head)
    assert f"event {count + 1}" in problem(longer | {"bundle.json": members["bundle.json"]})


def test_an_approval_does_not_carry_over_to_other_evidence(members, problem):
    def inflate(chain):
        next(each for each in chain if each["kind"] == "gain_measured")["data"]["estimate"] = 9

    assert "(approval)" in problem(forged(members, inflate))


def test_a_swapped_evaluator(members, problem):
    claims = json.loads(members["bundle.json"]) | {"evaluator": "sha256:" + "a" * 64}
    assert "evaluator" in problem(members | {"bundle.json": json.dumps(claims)})

    def swap(chain):
        start = chain[0]["data"]
        start["evaluator"]["pins"]["dir/judge.sh"] = "sha256:" + "a" * 64
        start["evaluator_digest"] = files.digest(start["evaluator"])

    assert "the evaluator in event 1" in problem(forged(members, swap))
    assert "the objective in event 1" in problem(
        forged(members, lambda chain: chain[0]["data"]["objective"].update(goal="Another."))
    )


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("run_started", {"objective": []}),
        ("run_started", {"battery": {"tasks": 1}}),
        ("measured", {"attempt": "0"}),
        ("exported", {"owner": 1}),
        ("proposed", {"usage": {"cost": []}}),
    ],
)
def test_well_hashed_nonsense(members, problem, kind, change):
    def spoil(chain):
        next(each for each in chain if each["kind"] == kind)["data"].update(change)

    assert "malformed" in problem(forged(members, spoil))


def with_settings(members, part, path, *replacement):
    """A forged bundle whose digests all match. Without a `replacement`, the key at `path` is removed."""

    def change(chain):
        del chain[next(n for n, each in enumerate(chain) if each["kind"] == "approval") :]  # it names a hash
        start = table = chain[0]["data"]
        *parents, key = (part, *path)
        for parent in parents:
            table = table[parent]
        if replacement:
            (table[key],) = replacement
        else:
            del table[key]
        start[f"{part}_digest"] = files.digest(start.get(part))

    return forged({name: each for name, each in members.items() if not name.endswith("/comment")}, change)


@pytest.mark.parametrize(
    ("part", "path", "replacement"),
    [
        ("objective", [], [{}]),
        ("objective", ["goal"], []),
        ("objective", ["goal"], [None]),
        ("objective", ["goal"], [7]),
        ("objective", ["proposer"], []),
        ("objective", ["proposer"], ["command"]),
        ("objective", ["mutable"], ["src"]),
        ("objective", ["selection"], [[]]),
        ("objective", ["budget", "attempts"], ["many"]),
        ("objective", ["policy", "require_approval"], ["no"]),
        ("evaluator", [], [{}]),
        ("evaluator", ["spec"], [{}]),
        ("evaluator", ["spec"], [None]),
        ("evaluator", ["spec", "metric"], [["score"]]),
        ("evaluator", ["spec", "direction"], []),
        ("evaluator", ["environment"], []),
        ("evaluator", ["pins"], []),
    ],
    ids=str,
)
def test_settings_that_are_missing_or_of_the_wrong_type(members, problem, part, path, replacement):
    assert "malformed" in problem(with_settings(members, part, path, *replacement))


def test_other_valid_settings_verify_since_a_bundle_is_not_signed(members, tmp_path):
    changed = with_settings(members, "objective", ["goal"], "Another.")
    assert verify_bundle(packed(tmp_path / "forged.zip", changed))["shows"]["goal"] == "Another."


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("part", ["objective", "evaluator"])
def test_no_forged_setting_leads_to_a_traceback(members, tmp_path, part):
    def paths(table, above=()):
        for key, each in table.items():
            yield (*above, key)
            yield from paths(each, (*above, key)) if isinstance(each, dict) else ()

    for path in paths(events(members)[0]["data"][part]):
        for replacement in ([], [None], ["x"], [-1.5], [[{}]], [{"x": []}]):
            bundle = packed(tmp_path / "forged.zip", with_settings(members, part, path, *replacement))
            with suppress(TooNew):
                found = verify_bundle(bundle)
                assert summary.of_bundle(found) and json.dumps(found)


def test_forged_text_stays_on_its_line(members, tmp_path):
    text = "x\nHead  " + "a" * 64 + "\x1b[2J"
    changed = forged(members, lambda chain: chain[-1]["data"].update(owner=text))
    shown = summary.of_bundle(verify_bundle(packed(tmp_path / "forged.zip", changed)))
    assert len(re.findall("^ *Head", shown, re.M)) == 1 and "\x1b" not in shown


@pytest.mark.parametrize(
    ("name", "unsafe"), [("../up", True), ("/root", True), ("notes/7/log", False), ("README", False)]
)
def test_a_member_too_many(members, problem, name, unsafe, tmp_path):
    found = problem(members | {name: b"x"})
    assert name in found and ("leads out" in found) == unsafe
    assert os.listdir(tmp_path) == ["changed.zip"]


def test_hostile_zip_files(shared, members, problem, tmp_path):
    assert "would unpack to more" in problem(members | {"events.jsonl": bytes(24 << 20)})
    assert "event 1 was edited" in problem(
        members | {"events.jsonl": b"a\n" * 9999, "hashes.txt": b"a\n" * 9999}
    )
    for manifest in (b"{", b"[1]", b"[" * 100_000, b'{"format": "autoresearch-bundle", "version": "1"}'):
        assert "malformed" in problem(members | {"bundle.json": manifest})
    path = tmp_path / "other.zip"
    assert "another method" in verify_bundle(packed(path, members, zipfile.ZIP_BZIP2))["problem"]
    with zipfile.ZipFile(packed(path, members), "a") as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr("events.jsonl", members["events.jsonl"])
    assert "twice" in verify_bundle(path)["problem"]
    whole = shared[1].read_bytes()
    for length in (4, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert "cut short" in verify_bundle(path)["problem"]
    path.write_bytes(whole[:500] + bytes(20) + whole[520:])
    assert "cannot be unpacked" in verify_bundle(path)["problem"]


def test_what_is_not_a_bundle_or_a_newer_one(members, tmp_path):
    path = tmp_path / "other.zip"
    for other in ({"a": b""}, {"bundle.json": b"{}"}):
        with pytest.raises(InputError, match=r"bundle\.json"):
            verify_bundle(packed(path, other))
    for missing in (tmp_path, tmp_path / "none"):
        with pytest.raises(InputError, match=missing.name):
            verify_bundle(missing)
    for newer in (
        members | {"bundle.json": b'{"format": "autoresearch-bundle", "version": 2}'},
        forged(members, lambda chain: chain[-1].update(kind="teleported")),
    ):
        with pytest.raises(Declined, match=r"other\.zip was written by a newer autoresearch"):
            verify_bundle(packed(path, newer))


def test_secrets_and_copies_of_held_out_data_decline_it(project):
    held, token, known = "a held-out row\n" * 5, "ghp_" + "a1B2" * 9, 'a "quoted" välue'
    project.write({"dev": "1", "holdout": held}, project.outside)
    project.commit({"settings": f"name = {known}\n", "tests/login": f"{token}\n"})
    env = {"SERVICE_KEY": "opensesame", "GREETING": known}
    project.judge(env=env, pass_env=["LATER"], splits={"dev": "dev", "holdout": "holdout"})
    project.search("for n in 1 2 3 4 5; do echo a held-out row; done > src/copy", goal="Use --token=hunter22")
    project.env["LATER"] = known
    said = project.error("report", "--bundle", path := project.outside / "run.zip", status=1)
    assert [line.strip() for line in sorted(said.splitlines()[1:-1])] == [
        "events/1/evaluator/spec/env/GREETING holds the value of $LATER",
        "events/1/evaluator/spec/env/SERVICE_KEY is named like a credential",
        "events/1/objective/goal looks like a credential (password or key)",
        "settings holds the value of $LATER",
        "src/copy is a copy of held-out data",
        "tests/login looks like a credential (GitHub Token)",
    ]
    assert not any(each in said for each in (token, known, "opensesame", "hunter22"))
    assert len(project.error("report", "--bundle", path, "--allow", "*", status=1).splitlines()) == 5
    assert not list(project.outside.glob("*run.zip*"))

    del project.env["LATER"]
    project.call("gc", "--prune")
    allowed = bundled(project, "--allow", "tests/login", "--allow", "events/1/*")
    assert verify_bundle(allowed)["ok"] and blob(held.encode()) not in unpacked(allowed)


@pytest.mark.slow
def test_a_live_run_then_a_damaged_one(project):
    project.plan(value(8), f"{project.gate()}; {value(7)}")
    process = project.start("run")
    project.at_gate()
    path = project.outside / "live"
    assert "has not ended" in project.call("report", "--bundle", path).stderr
    shows = verify_bundle(path)["shows"]
    assert (shows["state"], shows["attempts"], shows["gain"]) == ("not ended", 1, None)
    project.open()
    assert process.wait() == 0
    project.sql("UPDATE notes SET content = 'x' WHERE name = 'detail'")
    assert "was altered" in project.error("report", "--bundle", project.outside / "bad", status=1)
    assert not list(project.outside.glob("*bad*"))


@pytest.mark.slow
def test_a_large_file_that_packs_well_and_odd_entries(project):
    project.commit({"zeros": bytes(24 << 20), os.fsdecode(b"caf\xe9"): "", "run.sh": "true\n"})
    (project.repo / "link").symlink_to("README")
    project.git("add", "link")
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},module")
    project.search(value(8))
    assert verify_bundle(bundled(project))["ok"]


@pytest.mark.slow
def test_an_outer_run_brings_its_inner_runs_and_no_outcome(project, problem):
    Lab(project).task().battery(raising("skill", 1), becoming("true"))
    project.call("meta", "step")
    project.call("gc", "--prune")
    path = project.outside / "outer.zip"
    assert "holdouts" in project.call("report", "--bundle", path).stderr
    members, inner = unpacked(path), sorted(os.listdir(project.folder / "inner"))
    assert verify_bundle(path)["shows"]["inner_runs"] == len(inner) > 1
    assert not any(str(HOLDOUT)[-5:].encode() in each for each in members.values())
    assert {name.split("/")[2] for name in members if name.startswith("notes/")} <= {"links", "hypothesis"}
    prefix = f"inner/{inner[0]}/"
    assert "pruned" not in [each["kind"] for each in events(members, prefix)]
    swapped = {prefix + name: members[f"inner/{inner[1]}/{name}"] for name in ("events.jsonl", "hashes.txt")}
    assert f"the inner run {inner[0]}" in problem(members | swapped)
    assert "is missing" in problem({name: each for name, each in members.items() if name != blob(b"1\n")})
