"""Tokens and dollars."""

import json

from tests.harness import value


def reports(**usage):
    return f"echo '{json.dumps(usage)}' > $AUTORESEARCH_REPORT"


def test_a_budget_covers_every_role_and_failures_and_survives_a_resume(project):
    project.judge("""echo "{\\"score\\": $(cat src/value), \\"cost\\": 0.25}" > $AUTORESEARCH_RESULT""")
    spend = reports(input_tokens=1_000_000, output_tokens=100_000, cost=99)
    run = project.search(
        f"{spend}; exit 1",
        *(f"{spend}; {value(n)}" for n in (9, 8, 7, 6)),
        proposer={"input_price": 1, "output_price": 10},
        verifier={"command": ["sh", "-c", reports(cost=0.5, input_tokens=7)], "remeasure": False},
        budget={"cost": 5},
    )
    assert (run["reason"], run["attempts"], run["cost"], run["tokens"]) == ("cost", 2, 5, 2_200_007)
    run = project.json("resume", "--cost", 7.75)
    assert (run["attempts"], run["cost"]) == (3, 7.75) and "$7.75 of $7.75" in project.call("status").stdout


def test_an_unknown_cost_is_never_shown_as_zero(project):
    assert project.search(value(9))["cost"] is None
    run = project.search(f"{reports(input_tokens=5)}; {value(9)}")
    assert (run["cost"], run["tokens"], run["unknown"]) == (None, 5, {"cost": 1, "tokens": 0})
    assert (
        "Cost      unknown" in project.call("status").stdout
        and "cost unknown" in project.call("show", 1).stdout
    )
    steps = f"{reports(cost=1)}; {value(9)}", f"{reports(input_tokens=5)}; {value(8)}", value(7)
    run = project.search(*steps, budget={"cost": 5}, status=1)
    assert (run["reason"], run["attempts"], run["cost"]) == ("unmetered", 2, None) and "`input_price`" in run[
        "detail"
    ]
    assert "at least $1 of $5; unknown for 1 job" in project.call("status").stdout


def test_a_command_that_has_spent_and_then_says_nothing_is_not_free(project):
    run = project.search(f"{reports(cost=1)}; {value(9)}", "exit 1")
    assert (run["cost"], run["usage"], run["unknown"]["cost"]) == (None, {"cost": 1}, 1)
