"""Key paths and guards, on two versions of one file."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.config import keypaths, load
from autoresearch.config.guards import Rule
from autoresearch.config.objective import Objective
from autoresearch.errors import InputError
from autoresearch.rules import boundary
from autoresearch.rules.keys import reading, values
from autoresearch.rules.keys.guards import describe
from autoresearch.rules.keys.review import KeyRules
from autoresearch.util.globs import Globs
from autoresearch.util.values import EXECUTABLE, FILE, SYMLINK, Change, Node


class Trees:
    """A tree is a dict of paths, and a blob's id is its text."""

    def changes(self, old, new):
        def node(held):
            return Node(FILE, held) if isinstance(held, str) else held

        found = (Change(path, node(old.get(path)), node(new.get(path))) for path in old | new)
        return [each for each in found if each.old != each.new]

    def symlinks(self, tree):
        return {path: held.id for path, held in tree.items() if getattr(held, "mode", 0) == SYMLINK}

    def size(self, id):
        return len(id)

    def read(self, id):
        return id.encode()


def objective(**keys):
    table = {"goal": "g", "evaluator": "e", "mutable": ["**"], "proposer": {"kind": "manual"}} | keys
    return load.validate(Objective, table, "objective")


def review(old, new, name="h.yaml", max_edits=None, **keys):
    given = objective(**keys)
    rules = boundary.Boundary(
        Globs(keypaths.whole_files(given.mutable)),
        Globs(keypaths.whole_files(given.protected), wide=True),
        Globs([]),
        KeyRules(given.mutable, given.protected, given.guards),
        max_edits,
    )
    old, new = (each if isinstance(each, dict) else {name: each} for each in (old, new))
    return boundary.review(rules, Trees(), old, new)


def reason(*arguments, **keys):
    return next((each.reason for each in review(*arguments, **keys).breaches), None)


PRESET = [{"preset": "agent-harness", "file": "h.yaml"}]
BASE = "context: {size: 1}\npolicy: {write: false, limit: 1}\n"
ANCHORED = "context: &c {write: false}\npolicy:\n  <<: *c\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (BASE, BASE.replace("false", "true")),
        (BASE, BASE.replace("false", "no")),  # text, and so true, under YAML 1.2
        (BASE, BASE.replace("false", "'false'")),
        (BASE, BASE.replace("false", "0")),
        (BASE, BASE.replace("limit: 1", "limit: true")),
        (BASE, BASE.replace("limit: 1", "limit: 1.0")),
        (BASE, BASE.replace("false", "!!str false")),
        (BASE, BASE.replace("policy:", "policy: !reset")),
        (BASE, "context: {size: 1}\n"),
        (BASE, "context: {size: 1}\npolicy: open\n"),
        (BASE, "context: {size: 1}\npolicy:\n"),
        (BASE, "- " + BASE.replace("\np", "\n  p")),
        (BASE, BASE + "policy.extra: 1\n"),
        (BASE, BASE + "---\npolicy: {write: true}\n"),
        (BASE, ""),
        (BASE, None),
        ("policy: {a: no}", "policy: {a: 'no'}"),
        ("policy: {a: 010}", "policy: {a: 10}"),
        ("policy: {on: 1}", "policy: {'on': 1}"),
        ("policy: [a]", "policy: {'0': a}"),
        ("context: &c [ls]\npolicy: *c", "context: &c [ls, rm]\npolicy: *c"),
        (ANCHORED, ANCHORED.replace("false", "true")),
        ("context: {}\n", "context: &c {policy: {write: true}}\n<<: *c\n"),
        ("context: &c 1\nz: &z 2\npolicy: *c", "context: &c 1\nz: &z 2\npolicy: *z"),
    ],
)
def test_no_spelling_gets_round_a_key_path(old, new):
    assert reason(old, new, mutable=["h.yaml#context"]) == "outside_mutable"
    assert reason(old, new, protected=["*.yaml#policy"]) == "protected"
    assert reason(old, new, guards=[{"key": "h.yaml#policy", "only": "stay"}]) == "guard"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (BASE, BASE.replace("size: 1", "size: 2, more: {a: [1]}")),
        (BASE, "# why\npolicy:\n  limit: 1\n  write: False\n"),
        (BASE, "context: &c {write: false}\npolicy: {<<: [*c, {write: true}], limit: 1}"),
        ("context: 1\npolicy: .nan", "context: 2\npolicy: .NaN"),
        ("context: 1\npolicy: !env [A]", "context: !env B\npolicy: !env [A]"),
        ("context: 1\n---\npolicy: 1\n", "context: 2\n---\npolicy: 1\n"),
        (None, "context: 1"),
    ],
)
def test_only_the_meaning_counts(old, new):
    assert reason(old, new, mutable=["h.yaml#context"], protected=["h.yaml#policy"]) is None


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("name", "new", "why"),
    [
        ("h.yaml", "p: 1\np: 1", "`p` twice"),
        ("h.yaml", "true: 1\non: 2", "`on` twice"),
        ("h.yaml", "1: a\n0x1: b", "`0x1` twice"),
        ("h.yaml", "c: {<<: {a: 1}, <<: {a: 2}}", "`<<` twice"),
        ("h.yaml", "c: {a: 1}\nc.a: 2", "`c.a` twice"),
        ("h.yaml", "c: {'<<': {a: 1}}", "not a plain name"),
        ("h.yaml", "? [a]\n: 1", "not a plain name"),
        ("h.yaml", "c: &c [*c]", "before its anchor"),
        ("h.yaml", "c: &c 1\nd: &c 2", "anchor name twice"),
        ("h.yaml", "c: [", "does not parse (line 1"),
        ("h.yaml", "c: !!python/object/apply:print [1]", "the tag !!python"),
        ("h.yaml", "c: 1\n---\nc: 2", "2 documents"),
        ("h.yaml", "%YAML 1.1\n---\nc: 1", "directive"),
        *(("h.yaml", f"c: {each}", f"unquoted value {each}") for each in ("2001-13-45", "0x_", "=", "<<")),
        ("h.yaml", "# a\u2028c: 1", "line separator"),
        ("h.yaml", BOMB, "aliases written out"),
        ("h.yaml", f"a: &a {'x' * 2000}\nb: [{'*a, ' * 600}]", "aliases written out"),
        ("h.json", str([1] * 20_000), "over 20,000"),
        ("h.yaml", "[" * 200, "nests"),
        ("h.yaml", "#" * (2**20 + 1), "is over"),
        ("h.yaml", Node(SYMLINK, "other.yaml"), "is a link"),
        ("h.json", '{"c": 1, "\\u0063": 2}', "`c` twice"),
        ("h.json", '{"c": 1,}', "trailing commas"),
        ("h.json", '{"c": 1} /* ', "does not parse"),
        ("h.json", '{"c": NaN}', "NaN"),
        ("h.json", '\ufeff{"c": 1}', "byte order mark"),
        ("h.json", "[" * 100_000, "nests"),
        ("h.toml", "c = 1\nc = 2", "does not parse"),
        ("h.toml", "a." * 100_000 + "b = 1", "nests"),
    ],
    ids=lambda each: ascii(each)[:24],
)
def test_a_file_that_loaders_could_disagree_on_is_refused(name, new, why):
    (breach,) = review("" if name == "h.toml" else "{}", new, name, protected=[f"{name}#policy"]).breaches
    assert breach.reason == "unreadable" and why in breach.detail


def test_json_keeps_the_dialect_that_it_has():
    old = '{"url": "a//b,]", /* why */ "c": 1,}'
    assert reason(old, old.replace("1", "2"), "h.json", mutable=["h.json#c"]) is None
    assert reason(old, old.replace("b,]", "b ]"), "h.json", mutable=["h.json#c"]) == "outside_mutable"


def test_the_file_itself_is_not_a_key():
    keys = {"mutable": ["*.yaml#c"]}
    assert reason("c: 1", Node(EXECUTABLE, "c: 1"), **keys) == "outside_mutable"
    assert reason({"h.yaml": "c: 1"}, {"i.yaml": "c: 1"}, **keys) == "outside_mutable"
    guard = {"key": "conf/h.yaml#allow", "only": "shrink"}
    assert reason({"conf/h.yaml": "allow: []"}, {"conf/i.yaml": "allow: [rm]"}, guards=[guard]) == "guard"
    assert reason({}, {"conf": Node(SYMLINK, "x"), "x/h.yaml": "allow: [rm]"}, guards=[guard]) == "unreadable"


@pytest.mark.parametrize(
    ("key", "new", "inside"),
    [
        ("agents[0].tools", "agents: [{tools: 1}]", True),
        ("agents.1.tools", "agents: [{tools: 1}]", False),
        ("agents[*].tools", "agents: [{tools: 1}]", True),
        ("**.tools", "a: {b: {tools: [1]}}", True),
        ("**.tools", "tools: 1", True),
        ("*.tools", "a: {b: {tools: 1}}", False),
        ("allow_*", "allow_shell: 1", True),
        ("{a,b}.c", "b: {c: 1}", True),
        ("editor.size", "editor.size: 1", True),
        ("editor", "editors: 1", False),
    ],
)
def test_the_syntax(key, new, inside):
    assert reason("{}", new, mutable=[f"h.yaml#{key}"]) == (None if inside else "outside_mutable")
    assert reason("{}", new, protected=[f"h.yaml#{key}"]) == ("protected" if inside else None)


def test_a_dotted_name_is_below_a_ban_but_not_below_a_permit():
    assert reason("{}", "a.b: 1", mutable=["h.yaml#a"]) == "outside_mutable"
    assert reason("{}", "a.b: 1", protected=["h.yaml#a"]) == "protected"


def test_a_parent_that_hides_its_keys_is_protected_with_them():
    assert reason("p: !include a", "p: !include b", protected=["h.yaml#p.write"]) == "protected"
    guard = {"key": "h.yaml#p.write", "only": "fall", "absent": False}
    assert reason("p: {write: true}", "p: anything", guards=[guard]) == "guard"


def test_edits_are_keys_where_a_key_path_applies():
    old = {"h.toml": "[c]\na = 1\nlist = [1, 2]", "g.toml": "a = 1\nb = 1", "x.py": ""}
    new = {"h.toml": "[c]\nlist = [3, 4, 5]\nnew = {x = 1, y = 2}", "g.toml": "a = 2\nb = 2", "x.py": "1"}
    keys = {"mutable": ["h.toml#c", "g.toml", "x.py"]}
    edits = ["h.toml#c.a", "h.toml#c.list", "h.toml#c.new.x", "h.toml#c.new.y", "g.toml", "x.py"]
    assert review(old, new, **keys).edits == edits
    assert [reason(old, new, max_edits=most, **keys) for most in (5, 6)] == ["max_edits", None]


LEVELS = {"only": "rise", "order": ["low", "mid", "high"]}


@pytest.mark.parametrize(
    ("guard", "old", "allowed", "refused"),
    [
        ({"only": "shrink"}, "[a, b]", ["[b]", "[b, a, a]", "[]", None], ["[a, c]", "a", "null", "{a: 1}"]),
        ({"only": "shrink", "never_empty": True}, "[a, b]", ["[b]"], ["[]", None]),
        ({"only": "shrink"}, None, ["[]"], ["[a]"]),
        ({"only": "shrink"}, "{a: 1, b: 2}", ["{a: 1}"], ["{a: 2}"]),
        ({"only": "grow"}, "[{a: 1}]", ["[x, {a: 1}]"], ["[{a: true}]", "[{a: 1, off: 1}]", None]),
        ({"only": "grow", "absent": ["a"]}, None, ["[a, b]"], ["[b]"]),
        (
            {"only": "fall"},
            "5",
            ["4.5", "5.0", "1e-3"],
            ["6", ".nan", ".inf", "'1'", "false", "no", "01", None],
        ),
        ({"only": "fall", "absent": 3}, "5", [None], []),
        ({"only": "fall"}, "false", [], ["true", "0", "no", None]),
        ({"only": "fall"}, "yes", ["false"], ["true", "no"]),
        (LEVELS, "mid", ["high"], ["low", "other", "[high]", None]),
        (LEVELS, None, ["high"], ["mid"]),
        (LEVELS, "low", [None], ["other"]),
        (LEVELS | {"absent": "mid"}, "high", [], [None]),
        (LEVELS | {"absent": "mid"}, None, ["mid", "high"], ["low"]),
        (LEVELS | {"absent": "mid", "inherits": "z"}, "mid", ["high"], [None]),
        ({"only": "edit"}, "{a: 1}", ["{b: 2}"], ["[]", None]),
    ],
)
def test_guards(guard, old, allowed, refused):
    def file(value):
        return "z: 1\n" + f"p: {{k: {value}}}" * (value is not None)

    found = [
        reason(file(old), file(new), guards=[guard | {"key": "h.yaml#p.k"}]) for new in allowed + refused
    ]
    assert found == [None] * len(allowed) + ["guard"] * len(refused)


@pytest.mark.parametrize(
    ("guard", "words"),
    [
        ({"only": "stay"}, "may not change"),
        ({"only": "fall", "order": [False, True]}, "may only move along true -> false"),
        (
            {"only": "shrink", "never_empty": True, "may_gain": ["ls"]},
            "may only shrink, and never to nothing, or gain ls",
        ),
    ],
)
def test_the_wording_of_a_guard(guard, words):
    assert describe(Rule(key="a", **guard)) == words


SPECS = {
    "h.yaml": """
name: coder
agents: [{id: a, tools: [read]}]
execution_policy:
  sandbox: docker
  approval_profile: balanced
  allow_write: true
  allow_shell: false
  allowed_commands: [ls, git]
  blocked_categories: [net]
  permission_rules: [{tool: bash, action: deny}]
checks:
  enabled: true
  fail_on_error: true
  custom_steps: [{name: unit, command: pytest}]
""",
    "h.json": json.dumps(
        {
            "model": "a",
            "permissions": {"allow": ["Read"], "deny": ["WebFetch"], "defaultMode": "default"},
            "sandbox": {"enabled": True},
            "hooks": {"Stop": ["lint"]},
        }
    ),
    "h.toml": 'model = "a"\napproval_policy = "on-request"\nsandbox_mode = "workspace-write"\n',
}


@pytest.mark.parametrize(
    ("name", "old", "new", "allowed"),
    [
        ("h.yaml", "[read]", "[read, grep]", True),
        ("h.yaml", "allow_write: true", "allow_write: false", True),
        ("h.yaml", "  allow_shell: false\n", "", True),
        ("h.yaml", "[ls, git]", "[ls]", True),
        ("h.yaml", "docker", "read-only", True),
        ("h.yaml", "pytest}", "pytest}, {name: lint, command: ruff}", False),
        ("h.yaml", "[read]", "[grep]", True),
        *(("h.yaml", "[read]", each, False) for each in ("[read, bash]", "[full]", "[]", "null", "bash")),
        ("h.yaml", ", tools: [read]", "", False),
        ("h.yaml", "[read]}", "[read]}, {id: b}", False),
        ("h.yaml", "[read]}", "[read], delegates_to: [b]}", False),
        ("h.yaml", "[read]}", "[read], system_prompt: Be brief}", True),
        ("h.yaml", "[read]}", "[read], config: {mcp: {url: u}}}", False),
        ("h.yaml", "id: a", "id: b", False),
        ("h.yaml", "[{id: a, tools: [read]}]", "[]", False),
        ("h.yaml", "name: coder", "runtime: {config: {command: sh}}", False),
        ("h.yaml", "name: coder", "optimization: {heldout_fraction: 0}", False),
        ("h.yaml", "name: coder", "optimization: {config: {seed: 1}}", False),
        ("h.yaml", "name: coder", "optimization: {require_human_apply: true}", True),
        ("h.yaml", "name: coder", "workflow: {config: {holdout_share: 0}}", False),
        ("h.yaml", "allow_shell: false", "allow_shell: true", False),
        ("h.yaml", "allow_shell: false", "allow_network: on", False),
        ("h.yaml", "[ls, git]", "[ls, curl]", False),
        ("h.yaml", "[ls, git]", "[]", False),
        ("h.yaml", "[net]", "[]", False),
        ("h.yaml", "  sandbox: docker\n", "", False),
        ("h.yaml", "balanced", "auto", False),
        ("h.yaml", "[{tool", "[{action: allow}, {tool", False),
        ("h.yaml", "  enabled: true\n", "", False),
        ("h.yaml", "fail_on_error: true", "fail_on_error: false", False),
        ("h.yaml", "pytest}", "pytest || true}", False),
        ("h.yaml", "pytest}", "pytest, enabled: false}", False),
        ("h.yaml", "checks:", "metadata:", False),
        ("h.yaml", "name: coder", "inherits: coding", False),
        ("h.yaml", "name: coder", "harness: {}", False),
        ("h.json", '"a"', '"b"', True),
        ("h.json", '["WebFetch"]', '["WebFetch", "Bash"]', True),
        ("h.json", '"default"', '"plan"', True),
        ("h.json", '["Read"]', '["Bash"]', False),
        ("h.json", '["WebFetch"]', "[]", False),
        ("h.json", '"default"', '"bypassPermissions"', False),
        ("h.json", "true", 'true, "somethingNew": 1', False),
        ("h.json", '["lint"]', "[]", False),
        ("h.json", '"model": "a"', '"disableAllHooks": true', False),
        ("h.toml", "workspace-write", "read-only", True),
        ("h.toml", "on-request", "never", False),
        ("h.toml", 'model = "a"', "sandbox_workspace_write.network_access = true", False),
        ("h.toml", 'model = "a"', 'profiles.x.sandbox_mode = "danger-full-access"', False),
    ],
)
def test_the_preset(name, old, new, allowed):
    spec, guards = SPECS[name], [{"preset": "agent-harness", "file": "h.{yaml,json,toml}"}]
    assert old in spec
    assert reason(spec, spec.replace(old, new), name, guards=guards) == (None if allowed else "guard")


@pytest.mark.parametrize("place", ["%s", "harness: {%s}", "workflow: {steps: [{config: {%s}}]}"])
@pytest.mark.parametrize(
    ("key", "tight", "loose", "may_tighten"),
    [
        ("approvals: {required: %s}", "true", "false", True),
        ("approvals.required: %s", "true", "false", False),
        ("approval: {shell: {enabled: %s}}", "true", "false", True),
        ("requires_approval: %s", "true", "false", True),
        ("require_human_review: %s", "true", "false", True),
        ("autoApprove: %s", "false", "true", True),
        ("approvals: {min_reviewers: %s}", "2", "0", False),
        ("approval_mode: %s", "always", "never", False),
        ("skip_confirmation: %s", "false", "true", False),
        ("permissionMode: %s", "plan", "bypassPermissions", False),
    ],
)
def test_no_approval_loosens_at_any_depth(place, key, tight, loose, may_tighten):
    tight, loose = (place % (key % each) for each in (tight, loose))
    assert reason(tight, loose, guards=PRESET) == "guard"
    assert reason(loose, tight, guards=PRESET) == (None if may_tighten else "guard")


@pytest.mark.parametrize("wrap", ["{%s}", "harness: {%s}"])
@pytest.mark.parametrize(
    ("limit", "old", "new", "expected"),
    [
        ("max_candidate_edits: 1", "a: 1, b: 1", "a: 2, b: 2", "max_edits"),
        ("max_candidate_edits: 2", "a: 1, b: 1", "a: 2, b: 2", None),
        ("max_candidate_edits: null", "a: 1, b: 1", "a: 2, b: 2", None),
        ("max_edits: 1", "a: 1, b: 1", "a: 2, b: 2", "max_edits"),
        ("editable_surfaces: [tools]", "[read]", "[read, grep]", None),
        ("editable_surfaces: [agents.tools]", "role: x", "role: z", "outside_mutable"),
        ("editable_surfaces: [context.a]", "b: 1", "b: 2", "outside_mutable"),
        ("editable_surfaces: context", "b: 1", "b: 2", None),
        ("editable_surfaces: []", "b: 1", "b: 2", None),
        ("editable_surfaces: []", "role: x", "role: z", "outside_mutable"),
        ("protected_surfaces: [context.a]", "b: 1", "b: 2", None),
        ("protected_surfaces: [context.c]", "{a: 1, b: 1}", "other", "protected"),
        ("protected_surfaces: [sandbox]", "local", "docker", "protected"),
        ("protected_surfaces: []", "local", "docker", "protected"),
        ("protected_surfaces: [checks]", "local", "docker", None),
    ],
)
def test_the_limits_that_a_spec_sets_itself(wrap, limit, old, new, expected):
    spec = wrap % (
        "context: {a: 1, b: 1}, agents: [{id: i, role: x, tools: [read]}], "
        f"execution_policy: {{sandbox: local}}, optimization: {{{limit}}}"
    )
    assert spec.count(old) == 1
    assert reason(spec, spec.replace(old, new), guards=PRESET) == expected


def test_the_preset_takes_no_default_for_a_spec_that_inherits():
    spec = "harness:\n  inherits: coding\n  execution_policy: {allow_shell: false}\n"
    guards = [{"preset": "agent-harness", "file": "h.yaml"}]
    assert reason(spec, spec.replace("allow_shell: false", ""), guards=guards) == "guard"
    assert reason(spec, spec + "  checks: {custom_steps: []}", guards=guards) == "guard"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mutable": ["a.py#RATE"]}, "is for YAML, JSON and TOML"),
        ({"context": ["a.yaml#b"]}, "Name the whole file"),
        ({"mutable": ["a.yaml#"]}, "not a key path"),
        ({"protected": ["a.yaml#b..c"]}, "not a key path"),
        ({"guards": [{"key": "b.c", "only": "stay"}]}, "harness.yaml#"),
        ({"guards": [{"key": "a.yaml#b"}]}, "guards.0.only: this key is required"),
        ({"guards": [{"key": "a.yaml#b", "only": "stay", "ordr": []}]}, "Did you mean `order`"),
        ({"guards": [{"key": "a.yaml#b", "only": "grow", "order": [1, 2]}]}, "`order` goes with"),
        ({"guards": [{"key": "a.yaml#b", "absent": "none"} | LEVELS]}, "one of the values"),
        ({"guards": [{"preset": "agents", "file": "a.yaml"}]}, "Use agent-harness"),
        ({"guards": [{"preset": "agent-harness"}]}, "takes `file`"),
        ({"guards": [{"preset": "agent-harness", "file": "a.md"}]}, "must end in"),
    ],
)
def test_a_wrong_objective_is_explained(keys, message):
    with pytest.raises(InputError, match=message):
        objective(**keys)


def test_stored_guards_read_back_as_they_were():
    stored = objective(guards=[{"preset": "agent-harness", "file": "a.yaml"}]).model_dump()
    assert Objective.model_validate(stored).model_dump() == stored


_WORDS = st.text("abc :#-'\n", max_size=5)
_DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(_DATA)
def test_it_reads_what_pyyaml_and_json_write(data):
    shared = {"a": data, "b": data}  # which PyYAML writes as an alias
    for name, text in (("h.yaml", yaml.safe_dump(shared)), ("h.json", json.dumps(shared))):
        assert reading.read(name, text.encode()).documents == [values.convert(shared)]
