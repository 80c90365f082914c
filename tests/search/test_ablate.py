import pytest

from tests.crashes import KILLED, crash
from tests.harness import value
from tests.search.test_workers import SUM

pytestmark = pytest.mark.slow

# `big` overshadows `small`, and is no use without `base`. Of `twin1` and `twin2` one is enough, once `big` is there.
JUDGE = """
has() { test -e src/$1; }
score=100
has base && score=$((score - 1))
has small && ! has big && score=$((score - 2))
has twin1 && score=$((score - 10))
has twin2 && { has big && has twin1 || score=$((score - 10)); }
has big && { has base || exit 1; score=$((score - 40)); }
echo "score: $score"
"""
NAMES = ("base", "small", "twin1", "twin2", "big")


def make(name):
    return f"""touch src/{name}; echo '{{"hypothesis": "add {name}"}}' > $AUTORESEARCH_REPORT"""


def test_it_says_what_carries_the_gain_and_exports_the_smallest_tree_that_keeps_it(project):
    project.judge(JUDGE, exact=True)
    project.search(*map(make, NAMES), selection={"rule": None})
    assert "Run `autoresearch ablate` first" in project.error("export", "--ablated", status=1)
    before = project.count("evaluations")
    assert crash(project, ["ablate"], ["compared"], "after") == KILLED
    found = project.json("ablate")
    assert [(each["finding"], each["dropped"]) for each in found["changes"]] == [
        ("needed", False), ("idle", True), ("idle", False), ("idle", True), ("carries", False),
    ]  # fmt: skip
    assert found["changes"][4]["effect"]["estimate"] == 28
    smallest = found["smallest"]
    assert (smallest["attempts"], smallest["loss"]["high"], smallest["gain"]["low"]) == ([1, 3, 5], 0, 51)
    spent = project.count("evaluations")
    assert (
        "export --ablated" in project.call("ablate").stdout
        and "carries gain" in project.call("ablate").stdout
    )
    assert project.json("status")["evaluations"] == project.count("evaluations") == spent > before

    project.call("gc", "--prune")
    exported = project.json("export", "--ablated", "--if-proven")
    assert exported["score"] == 49 and exported["ablated"] and project.json("verify")["ok"]
    assert project.git("diff", "--name-only", "main", exported["branch"]).split() == [
        "src/base",
        "src/big",
        "src/twin1",
    ]
    assert "- Attempt 3: add twin1" in project.git("log", "-1", exported["branch"])
    project.json("export")  # the best itself is still to be had

    project.write({"step6.sh": "rm src/base src/big"}, project.outside)
    project.json("resume", "--attempts", 6)
    assert project.json("export", "--ablated", "--dir", project.outside / "still")["score"] == 49


def test_through_noise_a_lucky_keep_is_dropped_and_too_few_pairs_drop_nothing(project):
    turn = f"echo >> {project.outside}/turns; echo $(($(wc -l < {project.outside}/turns) % 2 * 2 - 1))"
    luck = f"if [ -e {project.outside}/later ]; then {turn}; else echo -5; fi"
    project.judge(
        f"echo score: $({{ cat src/*; test ! -e src/luck -o ! -e src/real || {luck}; }} | awk '{{ s += $1 }} END {{ print s }}')"
    )
    project.search("echo -6 > src/real", "echo 0 > src/luck")
    assert project.verdicts() == ["kept", "kept"]
    (project.outside / "later").touch()
    assert "--pairs" in project.call("ablate", "--pairs", 2).stdout
    assert project.json("ablate", "--pairs", 2)["smallest"]["is"] == "best"
    real, luck = project.json("ablate", "--pairs", 6)["changes"]
    assert (real["finding"], real["effect"]["estimate"], real["dropped"]) == ("carries", 6, False)
    assert (luck["finding"], luck["effect"]["estimate"], luck["dropped"]) == ("idle", 0, True)


def test_what_cannot_be_ablated_is_explained(project):
    project.judge(f"test ! -e {project.outside}/broken || exit 1; {SUM}")
    project.plan(value(11), value(8), value(5), value(4), budget={"attempts": 1})
    project.call("run")
    assert "autoresearch history" in project.error("ablate", status=1)
    project.call("resume", "--attempts", 3)
    assert "--tolerance" in project.error("ablate", "--tolerance", "much")
    (project.outside / "broken").touch()
    assert "the best, fails" in project.error("ablate", status=1)
    (project.outside / "broken").unlink()
    assert [each["finding"] for each in project.json("ablate")["changes"]] == ["entangled", "carries"]
    assert "Nothing can be left out" in project.call("ablate").stdout
    project.call("resume", "--attempts", 4)
    assert "autoresearch ablate" in project.error("export", "--ablated", status=1)
