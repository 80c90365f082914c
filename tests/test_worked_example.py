import pytest

from tests.pages import blocks, paste

pytestmark = pytest.mark.slow


def test_a_harness_goes_from_failing_tasks_to_a_rollback(blank):
    paste(blank, "".join(blocks("docs/examples.md#an-agent-harness")), blank.repo)
    blank.repo /= "reviewer"
    assert blank.verdicts() == ["guard", "kept"]
    assert blank.json("status")["gain"]["estimate"] == 2
    taken = [each["step"] for each in blank.json("show", 2)["promotion"]]
    assert taken == ["proposed", "evaluated", "approved", "applied", "measured", "rolled_back"]
    assert blank.git("diff", "--name-only", blank.json("status")["commit"]) == "README.md"
    assert blank.git("rev-list", "--count", "HEAD") == "5"
    (pattern,) = (each for each in blank.json("logbook", "list") if "grep" in each["signature"])
    assert (pattern["count"], pattern["status"]) == (2, "open")
    assert [each["reason"] for each in pattern["failed_attempts"]] == ["guard", "rolled_back"]
