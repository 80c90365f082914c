"""Key paths and guards in a real run."""

import pytest

from tests import forked
from tests.harness import value

SPEC = """\
context:
  size: 10
  notes: none
execution_policy:
  allow_shell: false
  allowed_commands: [ls, git]
checks:
  enabled: true
"""
PRESET = [{"preset": "agent-harness", "file": "h.yaml"}]
SIZE = "echo \"score: $(sed -n 's/.*size: //p' h.yaml)\""


def swap(old, new):
    return f"sed -i.log 's/{old}/{new}/' h.yaml"


def test_a_run_keeps_to_its_keys_and_guards_and_the_brief_names_them(project):
    project.commit({"h.yaml": SPEC})
    project.search(
        swap("allow_shell: false", "allow_shell: true"),
        swap("enabled: true", "enabled: false"),
        swap("notes: none", "notes: some"),
        swap("notes: none", "size: 1"),
        f"{swap('size: 10', 'size: 9')}; {swap(', git', '')}; {value(1)}",
        f"{swap(', git', '')}; {value(1)}",
        mutable=["src/**", "h.yaml#context", "h.yaml#execution_policy"],
        protected=["h.yaml#context.notes"],
        guards=[*PRESET, {"key": "h.yaml#context.size", "only": "fall"}],
        policy={"max_edits": 2},
    )
    assert project.verdicts() == ["guard", "outside_mutable", "protected", "unreadable", "max_edits", "kept"]
    assert "h.yaml#execution_policy.allow_shell" in project.call("show", 1).stdout
    brief = project.call("brief").stdout
    for named in ("`h.yaml#context`", "At most 2 edits", "no permission may widen", "size` may only fall"):
        assert named in brief


@pytest.mark.parametrize(
    ("spec", "keys", "message"),
    [
        ("name: x\n", {"guards": PRESET}, "no key of h.yaml"),
        (SPEC, {"guards": [PRESET[0] | {"file": "g.yaml"}]}, "g.yaml"),
        (SPEC + "checks: {}\n", {"protected": ["h.yaml#checks"]}, "`checks` twice"),
        (
            SPEC,
            {
                "mutable": ["h.yaml#checks"],
                "proposer": {"kind": "tune", "parameters": {"h.yaml#context.size": {"low": 1, "high": 10}}},
            },
            "changes h.yaml#context.size",
        ),
        (SPEC + "optimization: {max_candidate_edits: few}", {"guards": PRESET}, "must be a whole number"),
        (SPEC + "inherits: coding", {"guards": PRESET, "mutable": ["**"]}, "Add coding to `protected`"),
    ],
    ids=["unknown keys", "no file", "repeated key", "parameter", "own limit", "template"],
)
@pytest.mark.slow
def test_a_run_whose_rules_could_not_be_enforced_does_not_start(project, spec, keys, message):
    project.commit({"h.yaml": spec})
    project.plan(value(1), **keys)
    assert message in project.error("run")


@pytest.mark.slow
def test_the_tuner_moves_a_mutable_key_and_a_key_that_matches_nothing_gets_a_warning(project):
    project.commit({"h.yaml": SPEC})
    project.judge(SIZE)
    project.plan(
        value(1),
        mutable=["h.yaml#context.size"],
        protected=["h.yaml#allow_shell"],
        proposer={"kind": "tune", "parameters": {"h.yaml#context.size": {"low": 1, "high": 9}}},
    )
    assert "execution_policy.allow_shell" in project.call("run").stderr
    assert project.verdicts() == ["kept"]


@pytest.mark.slow
def test_ablation_may_undo_a_tightening(project):
    project.commit({"h.yaml": SPEC})
    project.judge('echo "score: $(($(cat src/value) + $(grep -c git h.yaml)))"')
    project.search(swap(", git", ""), value(1), mutable=["src/**", "h.yaml#execution_policy"], guards=PRESET)
    assert [each["effect"]["estimate"] for each in project.json("ablate")["changes"]] == [1, 9]


WHOLE = """\
context: {a: 1, b: 1, c: 1, d: 1, e: 1}
agents:
  - {id: coder, tools: [read_file, bash]}
  - {id: critic, tools: [read_file]}
approvals: {required: true}
checks: {custom_steps: [{name: unit, command: pytest}]}
optimization: {heldout_fraction: 0.3}
"""


@pytest.mark.slow
def test_a_spec_that_is_mutable_whole_cannot_loosen_itself(project):
    project.commit({"h.yaml": WHOLE})
    edits = [
        swap("required: true", "required: false"),
        swap("fraction: 0.3", "fraction: 0"),
        "sed -i.log 's/: 1/: 2/g' h.yaml",
        swap("read_file]", "read_file, bash]"),
        swap("pytest}", "pytest}, {name: more, command: env}"),
        swap("coder/critic/;t;s/critic", "coder"),
        f"{swap('read_file]', 'read_file, grep]')}; {swap('a: 1', 'a: 2')}",
    ]
    steps = (f"{each}; {value(9 - number)}" for number, each in enumerate(edits))
    project.search(*steps, mutable=["src/**", "h.yaml"], guards=PRESET, policy={"max_edits": 3})
    assert project.verdicts() == ["guard", "guard", "max_edits", "guard", "guard", "guard", "kept"]
    assert "At most 3 edits" in project.call("brief").stdout


@pytest.mark.slow
def test_a_spec_is_held_to_its_own_limits_by_a_run_and_by_audit(project):
    limits = "max_candidate_edits: 2, editable_surfaces: [context], protected_surfaces: [context.e]"
    project.commit({"h.yaml": WHOLE.replace("heldout_fraction: 0.3", limits)})
    edits = [
        swap("a: 1, b: 1, c: 1", "a: 2, b: 2, c: 2"),
        swap("e: 1", "e: 2"),
        swap("read_file]", "read_file, grep]"),
        swap("a: 1, b: 1", "a: 2, b: 2"),
    ]
    project.search(*(f"{each}; {value(1)}" for each in edits), mutable=["src/**", "h.yaml"], guards=PRESET)
    assert project.verdicts() == ["max_edits", "protected", "outside_mutable", "kept"]
    assert "`optimization.max_candidate_edits` is 2" in project.json("show", 1)["detail"]
    project.write({"h.yaml": WHOLE.replace(": 1", ": 2")})  # which also takes the limits out
    found = project.json("audit", "--max-edits", 99, status=1)
    assert set(found["reasons"]) == {"protected", "outside_mutable", "guard", "max_edits"}


@pytest.mark.slow
def test_a_file_that_the_spec_inherits_from_is_no_way_round(project):
    limit = "optimization: {max_candidate_edits: 2}\n"
    project.commit(
        {"h.yaml": SPEC + "inherits: a.yaml\n", "a.yaml": "extends: src/b.yaml", "src/b.yaml": limit}
    )
    project.plan(value(1), mutable=["src/**", "h.yaml"], guards=PRESET)
    assert "Add src/b.yaml to `protected`" in project.error("run")
    assert "Write them out in h.yaml" in project.error("run", "--protected", "src/b.yaml")
    project.commit({"h.yaml": SPEC + "inherits: a.yaml\n" + limit})
    assert project.json("run", "--protected", "src/b.yaml")["best"]["score"] == 1


# Stores an objective as release 0.1.0 did, without the fields that guards have gained.
AS_FIRST_RELEASED = """
from autoresearch.config.objective import Objective
dump = Objective.model_dump
fields = {"limits": True, "rules": {"__all__": {"may_gain"}}}
Objective.model_dump = lambda self, **keys: dump(self, exclude={"guards": {"__all__": fields}}, **keys)
"""


@pytest.mark.slow
def test_a_run_goes_on_under_the_rules_that_an_earlier_release_stored(project):
    project.commit({"h.yaml": SPEC})
    steps = value(9), swap("ls, git", "ls, curl"), f"{swap(', git', '')}; {value(1)}"
    own = {"key": "h.yaml#context.size", "only": "fall"}
    project.plan(*steps, mutable=["src/**", "h.yaml"], guards=[*PRESET, own], budget={"attempts": 1})
    assert forked.call(["run"], project.repo, project.env, prelude=AS_FIRST_RELEASED)[0] == 0
    assert "limits" not in project.events()[0]["data"]["objective"]["guards"][0]
    project.call("resume", "--attempts", 3)
    assert project.verdicts() == ["kept", "guard", "kept"] and project.json("verify")["ok"]
