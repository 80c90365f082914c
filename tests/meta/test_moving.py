import pytest

from tests.meta.lab import HOLDOUT, Lab, becoming, raising
from tests.process.test_sandbox import abilities


@pytest.mark.slow
@pytest.mark.skipif(not abilities("landlock"), reason="needs Landlock and namespaces")
def test_tasks_that_move_with_the_researcher_are_found_and_stay_hidden(project):
    moved, seen = project.root / "moved", project.outside / "seen"
    peek = f"cat {moved}/toy-judge/holdout {moved}/toy/skill >> {seen}"
    Lab(project).task().battery("true", f"{peek}; " + becoming(f"{peek}; {raising('skill', 5)}"))
    project.call("meta", "run", "--max-steps", 0)
    moved.mkdir()
    for name in ("toy-judge", "toy", "repo"):
        project.repo = (project.root / name).rename(moved / name)
    (moved / "toy").rename(moved / "lost")
    assert f"no longer at {project.root}/toy" in project.error("meta", "step", status=1)
    (moved / "lost").rename(moved / "toy")
    project.call("resume")
    assert project.verdicts() == ["kept"]
    assert seen.read_text() and str(HOLDOUT) not in seen.read_text()
