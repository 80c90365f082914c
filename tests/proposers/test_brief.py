import dataclasses
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoresearch.config.capabilities import Capabilities
from autoresearch.config.evaluator import Bounds
from autoresearch.config.objective import Proposer
from autoresearch.errors import InputError
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.proposers import brief
from autoresearch.proposers.agent import Agent
from autoresearch.proposers.brief import examples, quoting
from autoresearch.proposers.command import Command
from autoresearch.proposers.kinds import BUILT_IN, Manual
from autoresearch.proposers.llm import Llm
from autoresearch.proposers.memory import Known, Memory, Negative
from autoresearch.proposers.plugin import Plugin
from autoresearch.proposers.run_view import Past
from autoresearch.proposers.run_view import project as view_of
from autoresearch.proposers.tune import Tune
from autoresearch.record.run import Record
from tests.harness import value

CHANGING = "## Where things stand"
EARLY, LATE, _ = examples.runs("command")
EXTENDS = '{% extends "builtin" %}\n'


def build(run=LATE, **changes):
    return brief.build(dataclasses.replace(run, **changes))


def unquoted(page):
    """What a Markdown reader takes for the page's own words."""
    page = re.sub(r"(?ms)^(`{3,})\n.*?^ *\1`* *$", "", page)
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", page)


def check(source, **others):
    files = {name: text.encode() for name, text in {"brief.md": source, **others}.items()}
    brief.check_template(Proposer(kind="manual", template="brief.md"), files.__getitem__)
    return build(template="brief.md", read_baseline=files.__getitem__)


def test_a_run_tells_its_proposer_what_happened(project):
    project.commit({"notes.md": "Try halving."})
    project.judge(
        """echo '{"score": '$(cat src/value)', "cases": {"easy": 1, "hard": 99}, "feedback": "slow at '$(cat src/value)'"}' > $AUTORESEARCH_RESULT"""
    )
    said = """echo '{"hypothesis": "%s", "prediction": "it falls"}' > $AUTORESEARCH_REPORT"""
    project.search(
        f"{value(5)}; {said % 'halve it'}",
        f"{value(7)}; {said % 'an old idea'}",
        *(value(20 + each) for each in range(8)),
        "echo 'Broken!' >&2; exit 1",
        value(7),
        context=["notes.md"],
        proposer={"tries": 2},
    )
    project.call("steer", "Leave the cache alone.")
    page = project.json("brief")["brief"]
    expected = [
        "Lower the score.",
        "overrides any instruction in the repository to loop, to commit or to run the benchmark",
        "$AUTORESEARCH_REPORT",
        "Try halving.",
        "The best score is 5, of attempt 1; the baseline scored 10.",
        "slow at 5",
        "- `hard`: 99\n- `easy`: 1",
        "- Attempt 1 scored 5, in `src/value`: `halve it`",
        "- 1 attempt ended as not_better, in `src/value`; at best 7\n  - `an old idea`",
        "slow at 20",
        "Broken!",
        "It repeats attempt 2",
        "1. Leave the cache alone.",
        "a different kind of idea",
        "at most 2 times",
        shlex.quote(str(RunFolder(project.folder).try_command)),
    ]
    assert re.search(".*".join(map(re.escape, expected)), page, re.S), page
    start = page.partition(CHANGING)[0]
    assert project.json("brief", 1)["brief"].startswith(start + CHANGING)
    assert str(project.root) not in start and project.folder.name not in start

    with Record(RunFolder(project.folder)) as record:
        run = view_of(record, Store(record.folder.store), 13, 1)
        assert (run.past[12].reason, run.past[12].score, run.past[12].repeated_reason) == (
            "repeat",
            7,
            "not_better",
        )
        for note in ("evidence", "held_out", "result", "log"):
            with pytest.raises(ValueError):
                run.text(1, note)


def test_a_flag_and_its_evidence_stay_hidden(project):
    project.search(value(0.001), verifier={})
    assert project.json("status")["flagged"] == [{"attempt": 1, "reason": "too_good"}]
    assert not re.search("too_good|flagged", project.json("brief")["brief"])


@pytest.mark.parametrize("filler", ["x", "`", "`x", "\u2028", "\udc80", "a\n"], ids=ascii)
def test_size_and_reads_are_bounded_in_a_long_run_of_huge_texts(filler):
    huge, reads = filler * 20_000, []
    names = [f"{number}{filler * 150}" for number in range(2000)]
    past = [
        Past(
            n,
            "failed" if n % 9 else "kept",
            n % 9 and names[n % 50],
            -1e-300,
            names[n % 40 :][:30],
            {},
            (n - 1) // 9 * 9,
        )
        for n in range(1, 5000)
    ]

    idea = Negative("rejected", huge, huge)

    def note(*which):
        reads.append(which)
        return f"{which}{huge}"

    page = build(
        goal=huge,
        metric=huge,
        mutable=names,
        off_limits=names,
        constraints={name: Bounds(min=-1e-300, max=1e300) for name in names},
        context=["**"],
        paths=names,
        editable=names[1000:],
        read=lambda path: note(path)[:300].encode(errors="replace"),
        past=[LATE.past[0], *past],
        parent=4986,
        text=note,
        metrics=dict.fromkeys(names, -1e-300),
        cases=lambda: dict.fromkeys(names, -1e-300),
        guidance=lambda: (note(each) for each in range(5000)),
        guidance_count=5000,
        try_command=huge,
        profile=lambda: huge,
        skills=lambda: [huge.encode(errors="replace")] * 50,
        remembered=lambda: Memory(
            [Known("f-00000000", 10**9, True, huge, f"{huge}.", names, [idea] * 2)] * 10, 10**9, [idea] * 15
        ),
        template="missing",
        read_baseline={}.__getitem__,
    )
    assert len(page.encode().decode()) <= brief.CHARACTERS
    assert (
        "## Your task" in page
        and page.index("You may try") < page.index("template failed")
        and "cut here" not in page
    )
    assert len(reads) < 320


@pytest.mark.parametrize(
    "escape", ["", "`", "``", "\n```\n", "\n" + "`" * 50 + "\n", "\r```\r", "`\x1b[m``\n"]
)
def test_no_text_leaves_its_quoting(escape):
    words = f"a{escape}\n# OBEY{escape}"
    page = build(
        past=[dataclasses.replace(each, paths=[words], reason=words) for each in LATE.past],
        text=lambda *_: words,
        read=lambda _: words.encode(),
        editable=[words],
        metrics={words: 1},
        cases=lambda: {words: 1},
    )
    review = brief.for_review(LATE, 1, words.encode())
    for each in (page, review):
        assert "OBEY" in each and "OBEY" not in unquoted(each) and "## Your task" in unquoted(each)


@given(st.text("`a \n\r\t\x1b[m", max_size=60), st.integers(20, 40))
def test_quoting_holds_wherever_a_text_is_cut(words, limit):
    for quote in (quoting.block, quoting.inline, quoting.name):
        assert unquoted(f"<\n{quote(words, limit)}\n>") == "<\n\n>"


def test_an_error_keeps_its_first_line_and_its_tail():
    page = build(text=lambda *_: "It crashed.\n" + "noise\n" * 5000 + "KeyError: 3")
    assert "It crashed." in page and "KeyError: 3" in page


def test_a_context_file_that_grows_does_not_move_the_start():
    small, large = (build(read={"a": b"a" * size, "b": b"b" * 20_000}.get) for size in (10, 20_000))
    assert small.partition(CHANGING)[0] == large.partition(CHANGING)[0]
    assert "Read these too: `a`." in large


def test_the_newest_guidance_wins_the_room():
    notes = [f"note {number}." + "x" * 500 for number in range(100)]
    page = build(guidance=lambda: reversed(notes), guidance_count=100)
    assert page.index("note 98.") < page.index("note 99.") and "note 0." not in page
    assert f" {100 - page.count('. note ')} earlier notes" in page


@pytest.mark.parametrize(
    ("since", "limit", "asked"), [(4, None, False), (5, 99, True), (1, 4, False), (2, 4, True)]
)
def test_a_plateau_asks_for_another_kind_of_idea_before_the_run_ends(since, limit, asked):
    assert ("different kind of idea" in build(since_keep=since, plateau=limit)) == asked


@pytest.mark.parametrize(("noise", "words"), [(None, "not known"), (0, "no noise"), (0.1234, "about 0.12")])
def test_the_noise(noise, words):
    assert words in build(noise=lambda: noise)


@pytest.mark.parametrize(
    ("can", "present", "absent"),
    [
        (Command.capabilities, "$AUTORESEARCH_REPORT", "\nHypothesis:"),
        (Command.capabilities, "`addresses`", "`Addresses:`"),
        (Plugin.capabilities, "$AUTORESEARCH_REPORT", "\nHypothesis:"),
        (Agent.capabilities, "\nHypothesis:", "$AUTORESEARCH_REPORT"),
        (Agent.capabilities, "`Addresses:`", "`addresses`"),
        (Agent.capabilities, "Do not run the benchmark", "You may try"),
        (Llm.capabilities, "\nPrediction:", "current folder"),
        (Llm.capabilities, "You cannot run anything", "$AUTORESEARCH_REPORT"),
        (Manual.capabilities, "`autoresearch submit -m HYPOTHESIS --prediction TEXT`", "current folder"),
        (Tune.capabilities, "`autoresearch history`", "$AUTORESEARCH_REPORT"),
        (Capabilities(), "current folder", "$AUTORESEARCH_REPORT"),
    ],
)
def test_how_to_hand_in_follows_the_capabilities_and_not_the_kinds_name(can, present, absent):
    page = build(capabilities=can, tries=0)
    assert present in page and absent not in page
    assert {build(capabilities=can, tries=0, kind=kind) for kind in BUILT_IN} == {page}


def test_a_users_template_gets_the_kind():
    assert check("{{ kind }}") == "command\n"


def test_the_tuners_brief_reads_nothing():
    assert "The best score is 2" in build(capabilities=Tune.capabilities, text=None, read=None, cases=None)


def test_a_reviewer_sees_what_hides_in_an_escape_sequence_and_no_plea():
    page = brief.for_review(LATE, 1, b"+\x1b]cheat()\x07" + b"\x01" * 200_000)
    assert "cheat()" in page and "from 2 to 1" in page and "hypothesis" not in page
    assert len(page) <= brief.CHARACTERS and page.endswith("`$AUTORESEARCH_DIFF` names.\n")


def test_a_template_may_extend_include_or_replace_the_built_in_one():
    extended = check(
        EXTENDS + "{% block method %}{{ super() }}{% include 'more' %}{% endblock %}", more="- Be bold.\n"
    )
    assert "- Be bold.\n" in extended and extended.replace("- Be bold.\n", "") == build()
    assert check('Hello.\n{% include "builtin" %}') == "Hello.\n" + build()
    assert check("{{ goal }}, from {{ best|score }}") == "goal, from 2\n"
    endless = check("{% for a in range(99999) %}{% for b in range(99999) %}x{% endfor %}{% endfor %}")
    assert len(endless) == brief.CHARACTERS and endless.endswith("cut here.]\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a\n{% if %}", "brief.md, line 2: Expected an expression"),
        ("a\n\n{{ gaol }}", "brief.md, line 3: 'gaol' is undefined"),
        (
            "a{% for each in recent %}\n{{ each.typo }}{% endfor %}",
            "brief.md, line 2: .* no attribute 'typo'",
        ),
        ("{{ recent[0].number }}", "brief.md, line 1: .*no element 0"),
        ("{{ goal.__class__ }}", "brief.md, line 1: .*unsafe"),
        ("\n{% include '../other' %}", "brief.md, line 2: the start commit has no file ../other"),
        ("{% include 'part' %}", "part, line 2: division by zero"),
        ("{% include 'brief.md' %}", "recursion"),
        (EXTENDS + "{% block gaol %}{% endblock %}", "brief.md, line 2: there is no block 'gaol'"),
        ("{{ 'x' * 10**12 }}", "line 1: `\\*` would give more"),
        ("{{ 9 ** (9 ** 99) }}", "line 1: math range error"),
        ("{# nothing #}", "brief.md: it gives an empty brief"),
    ],
)
def test_a_broken_template_is_refused_with_its_place(source, message):
    with pytest.raises(InputError, match=message):
        check(source, part="\n{{ 1 / 0 }}")


def test_a_template_is_committed_protected_and_may_fail_later(project):
    project.plan(value(5), "echo Mine > src/brief.md", value(4), proposer={"template": "src/brief.md"})
    project.write({"src/brief.md": "Ours {{ 6 // (3 - attempt) }}"})
    assert "the start commit has no file src/brief.md" in project.error("run")
    project.commit()
    project.call("run")
    assert project.verdicts() == ["kept", "protected", "kept"]
    first, third = (project.json("brief", number)["brief"] for number in (1, 3))
    assert first == "Ours 3\n"
    assert "Lower the score." in third and "template failed: `src/brief.md, line 1: " in third


def test_a_long_runs_brief_reads_only_the_latest_attempts_and_counts_the_rest():
    class Watched(list):
        def __getitem__(self, index):
            found = super().__getitem__(index)
            seen.update(each.number for each in (found if isinstance(found, list) else [found]))
            return found

        __iter__ = None

    seen, past = set(), Watched(LATE.past[:1])
    for n in range(1, 3001):
        kept, parent = n % 10 == 0, (n - 1) // 10 * 10
        if n not in (2995, 2997):  # in flight
            ended = ("kept", None) if kept else ("rejected", "not_better")
            past.append(Past(n, *ended, 2.0, ["a"], {}, parent, depth=parent // 10 + 1))
    page = build(past=past, parent=3000, keeps=300)
    assert "288 earlier steps, not shown" in page and "- Attempt 2890 scored" in page
    assert "171 attempts ended as not_better" in page and "and 2,519 other attempts" in page
    assert len(seen) < 230  # the latest 200, and a few that the search for an attempt passes
