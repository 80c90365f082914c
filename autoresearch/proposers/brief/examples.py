"""Made-up runs, on which a user's template is tested before a run starts."""

from dataclasses import replace

from autoresearch.config.evaluator import Bounds
from autoresearch.config.guards import Guard
from autoresearch.config.objective import TieBreak
from autoresearch.decision.case_changes import Changes
from autoresearch.proposers.memory import Known, Memory, Negative, Note, Rollback
from autoresearch.proposers.run_view import Past, PastConflict, RunView


def runs(kind: str) -> list[RunView]:
    """One at its first attempt, one that has everything, and one at a repair."""
    early = RunView(
        goal="goal",
        metric="score",
        direction="minimize",
        target=None,
        mutable=["a"],
        off_limits=[],
        context=[],
        constraints={},
        max_edits=None,
        has_holdout=False,
        attempt=1,
        parent=0,
        past=[Past(0, "baseline", None, 3.0, [], {})],
        paths=["a", "b"],
        editable=["a"],
        read=lambda path: b"text",
        read_baseline=lambda path: b"text",
        text=lambda number, name: "",
        kind=kind,
    )
    rejected = [Past(number, "rejected", "unconfirmed", 2.0, ["a"], {}, 1) for number in range(2, 20)]
    idea = Negative("rejected", "not_better", "hypothesis")
    late = replace(
        early,
        target=1.0,
        off_limits=["b", "c.yaml#key"],
        guards=[Guard(file="c.yaml", summary="guard", rules=[])],
        marked=["a"],
        read=lambda path: b"EVOLVE-BLOCK-START\ntext\nEVOLVE-BLOCK-END",
        context=["a", "b"],
        constraints={"memory": Bounds(min=1.0, max=2.0)},
        max_edits=1,
        must_pass=["case"],
        max_regressions=1,
        tie_break=TieBreak(metric="@lines"),
        same_output=[["render"]],
        has_holdout=True,
        attempt=20,
        parent=1,
        past=[*early.past, Past(1, "kept", None, 2.0, ["a"], {}, 0), *rejected],
        text=lambda number, name: name,
        since_keep=len(rejected),
        tries=1,
        skills=lambda: [b"skill"],
        try_command="try",
        history_file="history",
        metrics={"memory": 1.0},
        cases=lambda: {"case": 1.0},
        failing=lambda: {"case": "feedback", "other": ""},
        changes=lambda number: Changes(["fixed"], ["broken"], number % 2 == 0),
        noise=lambda: 0.1,
        profile=lambda: "profile",
        others=1,
        offers_tuning=True,
        conflicts=[PastConflict(2, 1, ["a"], "rejected")],
        guidance_count=1,
        guidance=lambda: ["guidance"],
        remembered=lambda: Memory(
            [Known("f-00000000", 2, True, "signature", "example", ["case"], [idea])],
            1,
            [idea],
            notes=[Note("n-00000000", "note", "run", 2, "rejected")],
            rollbacks=[Rollback("run", 1, "why", "ideas", [{"a": [[], []]}])],
        ),
    )
    failed = Past(20, "failed", "crash", None, ["a"], {}, 1)
    return [early, late, replace(late, attempt=21, parent=20, best=1, past=[*late.past, failed])]
