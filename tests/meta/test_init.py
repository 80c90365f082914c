"""What `meta init` makes, run as it is but for a smaller budget."""

import json

import pytest
import tomlkit

import agent_trial
from tests.meta.lab import HOLDOUT, Lab, raising


def shrink(project, attempts, **keys):
    path = project.repo / "battery.toml"
    battery = tomlkit.parse(path.read_text())
    battery["inner"]["budget"]["attempts"] = attempts
    battery.update(keys)
    project.commit({"battery.toml": tomlkit.dumps(battery)})


def test_the_default_battery_has_every_demo_and_the_tuners_own_defaults(blank):
    made = blank.json("meta", "init", cwd=blank.outside)
    assert made["repository"] == str(blank.outside / "researcher")
    assert len(made["tasks"]) == 5 and sum(each["left_out"] for each in made["tasks"]) == 1
    assert blank.git("status", "--porcelain", cwd=made["repository"]) == ""
    assert "not an empty folder" in blank.error("meta", "init", cwd=blank.outside)
    assert "bin-packing" in blank.error("meta", "init", "--task", "bin-pecking")
    assert "codex" in blank.error("meta", "init", "--agent", "codecs")
    assert not list(blank.repo.iterdir())


@pytest.mark.slow
def test_the_tuner_improves_the_tuner_one_setting_at_a_time(blank):
    blank.call("meta", "init", ".", "--task", "instruction-routing")
    shrink(blank, attempts=0)
    run = blank.json("meta", "step", "--seeds", 1)
    (step,) = run["steps"]
    assert step["reason"] == "not_better" and not any(each["failure"] for each in run["inner_runs"])
    changed = [line for line in blank.json("diff", 1)["diff"].splitlines() if line[:1] == "+" != line[1:2]]
    assert len(changed) == 1 == step["hypothesis"].count("=")
    drawn = blank.json("show", 1)["parameters"]
    own = next(each["run"] for each in run["inner_runs"] if each["attempt"] == 1)
    objective = Lab(blank).inner_events(own)[0]["objective"]
    for address, value in drawn.items():
        table, key = address.partition("#")[2].split(".")
        assert objective[table][key] == (None if value == "all" else value)


@pytest.mark.slow
def test_an_agent_improves_the_brief_that_the_inner_agent_gets(blank):
    if not (agent_trial.programs("codex", agent_trial.TOOLS) / "codex").exists():
        pytest.skip("codex is not installed")
    advice = "Take a longer stride."
    with agent_trial.started("codex") as trial:
        model, setup = trial.model, trial.setup
        turn = model.turn

        def by_the_brief(request):
            asked = json.dumps(request)
            if "You improve a researcher" in asked:
                command = f"sed -i 's/^{{{{ super.*/&\\n{advice}/' brief.md.jinja"
            else:
                command = raising("skill", 40 if advice in asked else 10)
            model.turns = [setup.shell(command), setup.finish(agent_trial.WORDS)]
            return turn(request)

        model.turn = by_the_brief
        blank.env |= {name: value for name, value in trial.env.items() if name != "AUTORESEARCH_HOME"}
        Lab(blank).task()
        blank.call(
            "meta", "init", ".", "--agent", "codex", "--model", setup.model, "--task", blank.root / "toy"
        )
        shrink(blank, attempts=1, selection={"final_pairs": 0})
        run = blank.json("meta", "step", "--seeds", 1)

    assert [each["mean"] for each in run["generations"]] == pytest.approx([10 / HOLDOUT, 40 / HOLDOUT])
    assert run["steps"][0]["paths"] == ["brief.md.jinja"]
    assert run["tokens"] == 1050 * model.answered
    assert not [
        each for each in model.requests if "100.07" in json.dumps(each) or "0.0999" in json.dumps(each)
    ]
    assert advice not in (blank.repo / "brief.md.jinja").read_text()
    blank.call("export", "--apply")
    assert advice in (blank.repo / "brief.md.jinja").read_text()
