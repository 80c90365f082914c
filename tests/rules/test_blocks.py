"""A file with EVOLVE-BLOCK markers may change only between them."""

import json
from pathlib import Path

import pytest

import autoresearch
from autoresearch.rules import blocks, boundary
from tests.decision.states import Run
from tests.proposers.llm_support import llm_fixture  # noqa: F401
from tests.proposers.model_server import edit
from tests.rules.test_keys import Trees
from tests.search.test_workers import OPEN, after, meet

START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
OLD = f"TOP = 1\n{START}A = 10\n{END}MIDDLE = 2\n{START}B = 3\n{END}LAST = 4\n"
JUDGE = "awk '/^A/ { print $3 }' src/m.py"


def line(new, old=OLD):
    found = blocks.fault("m", old.encode(), new.encode())
    return found and int(found.split()[0].removeprefix("m:"))


def marked_with(form):
    return f"a\n{form % 'EVOLVE-BLOCK-START'}\nb\n{form % 'EVOLVE-BLOCK-END'}\nc\n".encode()


def test_markers_in_any_comment_syntax():
    forms = [
        "%s",
        "#%s",
        "\t// %s ",
        "/* %s */",
        "<!-- %s -->",
        "(* %s *)",
        "! %s",
        "-- %s",
        "%% %s",
        ";; %s",
    ]
    forms += [
        "' %s",
        '" %s',
        "REM %s",
        "C     %s",
        "{# %s #}",
        "# === %s ===",
        "# %s: the solver",
        "f()  # %s",
    ]
    for form in forms:
        assert blocks.layout(marked_with(form)).blocks == [(2, 4)], form


def test_a_mention_is_no_marker():
    forms = ['"%s"', '    "# %s\\n"', "`%s`", "# See %s.", "x = '# %s'", "- %s opens it", "%s is a marker"]
    forms += ["# %sED", "# EVOLVE-BLOCK-START and %s", "# %s\0"]
    for form in forms:
        assert blocks.layout(marked_with(form)) == blocks.Layout(), form
    for path in Path(autoresearch.__file__).parent.rglob("*.py"):
        assert not blocks.layout(path.read_bytes()).markers, path


def test_anything_may_happen_between_the_markers():
    for inside in ("", "A = 1\nimport os\n", "A = 1\r\n", "x = 'EVOLVE-BLOCK-END'\n", "\f\u2028\x85\n"):
        assert line(OLD.replace("A = 10\n", inside).replace("B = 3", "B = 5")) is None
    assert line("anything\n", "plain\n") is None


def test_a_change_outside_them_is_named_by_its_line():
    cases = {
        OLD.replace("TOP", "top"): 1,
        "\ufeff" + OLD: 1,
        OLD.replace("\n", "\r\n"): 1,
        OLD.replace("A = 10", "A = 1\nC = 2").replace("MIDDLE = 2", "MIDDLE = 2 "): 6,
        OLD.replace("LAST = 4\n", ""): 9,
        OLD.replace("4\n", "4\r\n"): 9,
        OLD + "\n": 10,
        OLD.replace(f"TOP = 1\n{START}", f"{START}TOP = 1\n"): 1,
        OLD.replace(f"A = 10\n{END}", f"{END}A = 10\n"): 4,
        OLD.replace(f"{END}MIDDLE = 2\n{START}", "MIDDLE = 9\n"): 6,
        OLD.replace("A = 10\n", f"{END}{START}"): 4,
        OLD.replace("A = 10\n", START + END): 3,
        OLD.replace(START, " " + START): 2,
        OLD.replace(END, END[:-1] + "\rimport os\n", 1): 4,
        OLD.replace("A = 10\n", "A = 10\u2028"): 3,
        OLD.replace("A = 10", "\0"): 2,
        OLD.replace(START, "").replace(END, ""): 2,
    }
    for new, number in cases.items():
        assert line(new) == number, new
    assert line(f"a\n{START}{END}", "a\n") == 2


def test_the_last_newline_may_come_and_go():
    assert line(OLD[:-1]) is None and line(OLD, OLD[:-1]) is None
    assert line(f"{START}b\n{END}", f"{START}a\n{END[:-1]}") is None
    assert line(f"{START}a\n{END}b", f"{START}a\n{END[:-1]}") == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(encoding, ending):
    old, inside, outside = (
        f"{START}{one}\n{END}{other}\n".replace("\n", ending).encode(encoding)
        for one, other in ("éé", "èé", "éè")
    )
    assert blocks.fault("m", old, inside) is None
    assert blocks.fault("m", old, outside).startswith("m:4 ")


def test_nested_and_unpaired_markers():
    nested = f"{START}a\n{START}b\n{END}c\n{END}"
    assert (
        blocks.layout(nested.encode()).blocks == [(1, 7)] and line(nested.replace("c", "d"), nested) is None
    )
    assert blocks.layout(f"{END}{START}".encode()).unpaired == [1, 2]


def test_a_run_that_was_stored_before_the_rule_goes_on_without_it():
    for start, reasons in (({}, []), ({"marked": ["m"]}, ["outside_block"])):
        rules = boundary.Boundary.of(Run(start=start).state)
        review = boundary.review(rules, Trees(), {"m": OLD}, {"m": OLD + "more"})
        assert [each.reason for each in review.breaches] == reasons


def test_a_model_gets_one_chance_to_keep_inside(llm):
    llm.write({"src/m.py": OLD})
    outside, inside = edit("src/m.py", "LAST = 4", "LAST = 5"), edit("src/m.py", "B = 3", "B = 5")
    assert "src/m.py:9" in llm.propose(outside, outside).detail
    assert llm.propose(outside, inside).outcome == "proposed"
    assert llm.read("src/m.py").decode() == OLD.replace("B = 3", "B = 5")
    llm.run["marked"] = None  # a run from before the rule
    assert llm.propose(outside).outcome == "proposed"


@pytest.mark.slow
def test_the_rule_holds_in_a_run_and_for_submit_and_audit(project):
    project.commit({"src/m.py": OLD})
    project.judge(JUDGE)
    report = json.dumps({"tune": {"src/m.py#TOP": [0, 5]}})
    steps = [
        "sed -i 's/LAST = 4/LAST = 5/' src/m.py",
        "mv src/m.py src/n.py",
        "mv src/m.py src/n.log; ln -s value src/m.py",
        "cp src/m.py src/value",
        f"sed -i 's/A = 10/A = 5\\nC = 1/' src/m.py; echo '{report}' > $AUTORESEARCH_REPORT",
    ]
    project.search(*steps, budget={"attempts": 5, "failures": 9}, search={"tuning": 2})
    assert project.verdicts() == ["outside_block"] * 4 + ["kept"]
    assert "src/m.py:9" in project.json("show", 1)["detail"]
    assert "src/m.py:1" in project.json("show", 5)["untuned"][0]
    brief = project.call("brief").stdout
    assert "EVOLVE-BLOCK-START" in brief and "lines 2 and 5" in brief and "lines 7 and 9" in brief

    project.write({"src/m.py": OLD.replace("TOP = 1", "TOP = 2")})
    assert project.json("submit", status=1)["reason"] == "outside_block"
    gates = {each["gate"]: each for each in project.json("audit", status=1)["gates"]}
    assert gates["surfaces"]["reasons"] == ["outside_block"] and "src/m.py:1" in gates["surfaces"]["detail"]


@pytest.mark.slow
def test_the_rule_holds_for_a_try_and_for_an_attempt_that_builds_on_one_that_was_not_kept(project):
    project.commit({"src/m.py": OLD})
    project.judge(f"! grep -q bug src/m.py && {JUDGE}")
    outside, repair = "sed -i s/LAST/last/ src/m.py", "sed -i 's/A = bug/A = 5/' src/m.py"
    breaking = "sed -i 's/A = 10/A = bug/' src/m.py"
    steps = [f'{outside}; "$AUTORESEARCH_TRY"; {breaking}', breaking, f"{repair}; {outside}"]
    project.search(
        *steps,
        f"{breaking}; echo >> src/value",
        repair,
        search={"repairs": 1},
        proposer={"tries": 1},
        budget={"attempts": 5, "failures": 9},
    )
    assert project.verdicts() == ["outside_block", "crash", "outside_block", "crash", "kept"]
    assert [each["parent"] for each in project.json("history")[1:]] == [0, 0, 2, 0, 4]
    assert "src/m.py:9" in project.call("logs", 1).stdout and not project.json("show", 1)["tries"]


def test_gains_in_two_blocks_of_a_file_are_merged(project):
    project.commit({"src/m.py": OLD})
    project.judge("awk '/^[AB]/ { sum += $3 } END { print sum }' src/m.py")
    both = meet(project, "both", 2)
    run = project.search(
        f"{both}; sed -i 's/A = 10/A = 5\\nC = 1/' src/m.py",
        f"{both}; {after(project, 1)}; sed -i 's/B = 3/B = 1/' src/m.py",
        search={"workers": 2},
        proposer=OPEN,
    )
    assert run["best"] == {"attempt": 2, "score": 6}


@pytest.mark.slow
def test_a_run_does_not_start_with_an_unpaired_marker_or_a_parameter_outside(project):
    project.commit({"src/m.py": OLD, "README": START})
    project.plan("true", proposer={"kind": "tune", "parameters": {"src/m.py#LAST": {"low": 1, "high": 9}}})
    assert "src/m.py:9" in project.error("check")
    project.commit({"src/m.py": OLD + START})
    assert "src/m.py:10" in project.error("run")
