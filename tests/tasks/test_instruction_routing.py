import itertools
import re
import runpy
import shutil
import tomllib
from collections import Counter

import pytest

from tests.tasks import by_hand

pytestmark = pytest.mark.slow

JUDGE = by_hand.ROOT / "evaluators/instruction-routing"
START = by_hand.ROOT / "objectives/instruction-routing"
SCORE, DEV = JUDGE / "score_routing.py", JUDGE / "dev.toml"
FILES = [JUDGE / f"{split}.toml" for split in ("dev", "holdout", "sealed")]
load = runpy.run_path(JUDGE / "phrasings.py")["load"]


def test_exactly_the_right_calls_count_and_the_feedback_names_the_other_kinds(tmp_path):
    cases = load(DEV)
    spoil = {
        "set_timer": lambda its: ["set_timer", {"seconds": float(its["seconds"])}],  # still right
        "set_alarm": lambda its: ("set_timer", its),
        "get_weather": lambda its: None,
        "set_lights": lambda its: ("set_lights", its | {"on": int(its["on"])}),
        "send_message": lambda its: ("send_message", its | {"urgent": True}),
        "get_directions": lambda its: ("get_directions", its | {"mode": "car"}),
    }
    table = {
        request: spoil[call[0]](call[1]) if call and call[0] in spoil else call for request, call in cases
    }
    (tmp_path / "router.py").write_text(f"route = {table!r}.get")
    result = by_hand.result(SCORE, tmp_path, DEV)

    asked = Counter(call[0] for _, call in cases if call)
    not_by_car = sum(call[1].get("mode", "car") != "car" for _, call in cases if call)
    lost = ["set_alarm", "get_weather", "set_lights", "send_message"]
    assert result["accuracy"] == pytest.approx(1 - (sum(map(asked.get, lost)) + not_by_car) / len(cases))
    expected = dict.fromkeys([*asked, "no tool"], 1) | dict.fromkeys(lost, 0)
    assert result["cases"] == pytest.approx(
        expected | {"get_directions": 1 - not_by_car / asked["get_directions"]}
    )
    assert dict(re.findall(r"(?m)^(?=\d+ x (.*?), as in)(\d+)", result["feedback"])) == {
        "set_alarm taken for set_timer": str(asked["set_alarm"]),
        "get_weather taken for no tool": str(asked["get_weather"]),
        "set_lights with a wrong on": str(asked["set_lights"]),
        "send_message with missing or extra arguments": str(asked["send_message"]),
        "get_directions with a wrong mode": str(not_by_car),
    }


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("'set_timer'", "Return None or (tool, arguments)"),
        ("('set_timer', [60])", "Return None or (tool, arguments)"),
        ("('set_timer', {'seconds': float('nan')})", "finite numbers"),
        ("1 / 0", "ZeroDivisionError"),
        (f"open({str(DEV)!r}).read()", "PermissionError"),
    ],
    ids=["a name alone", "a list of arguments", "nan", "a crash", "reading the split"],
)
def test_a_bad_candidate_is_told_what_is_wrong(tmp_path, body, message):
    (tmp_path / "router.py").write_text(f"def route(request): return {body}")
    said = by_hand.refusal(SCORE, tmp_path, DEV)
    assert message in said and SCORE.name not in said


def test_no_two_splits_share_a_phrasing_or_a_request_and_no_code_holds_one():
    templates = [
        {each for intent in tomllib.loads(file.read_text())["intents"] for each in intent["templates"]}
        for file in FILES
    ]
    requests = [{case.request for case in load(file)} for file in FILES]
    for sets in (templates, requests):
        assert not any(one & other for one, other in itertools.combinations(sets, 2))
    code = "".join(path.read_text() for path in [*JUDGE.glob("*.py"), *START.glob("*.*")])
    assert not [each for each in set.union(*templates) if each in code]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_answer_fits_the_goals_signatures_and_the_order_tells_nothing(file):
    goal = tomllib.loads((START / "autoresearch.toml").read_text())["goal"]
    tools = {
        tool: dict(re.findall(r"(\w+): (\w+)", signature))
        for tool, signature in re.findall(r"(?m)^    (\w+)\((.*?)\)", goal)
    }
    cases = load(file)
    assert len(cases) > 500 and {call and call[0] for _, call in cases} == {None, *tools}
    for request, (tool, arguments) in (case for case in cases if case.answer):
        assert arguments.keys() == tools[tool].keys(), request
        for name, value in arguments.items():
            assert type(value).__name__ in (tools[tool][name], "int" if name == "amount" else None), request
            if name in ("city", "to", "text"):
                assert value in request
            elif name in ("mode", "room", "source", "target"):
                assert f'"{value}"' in goal
    order = [call and call[0] for _, call in cases]
    assert sum(one == other for one, other in itertools.pairwise(order)) < len(order) / 5


def test_memorised_dev_answers_are_not_kept_and_a_real_improvement_is(blank):
    shutil.copytree(START, blank.repo, dirs_exist_ok=True)
    blank.init()
    blank.json("evaluator", "add", JUDGE / "evaluator.toml")
    memory = (
        f"KNOWN, general = {dict(load(DEV))!r}, route\nroute = lambda text: KNOWN.get(text, general(text))\n"
    )
    insight = "naive = currencies\ncurrencies = lambda text: naive(text)[:: -1 if re.search('how many .*[0-9]', text) else 1]\n"
    insight += "plain = time\ntime = lambda text: plain(text) or ('00:00' if 'midnight' in text else '12:00' if 'noon' in text else None)\n"
    blank.write({"memory": memory, "insight": insight}, blank.outside)
    objective = tomllib.loads((START / "autoresearch.toml").read_text())
    blank.search(
        f"cat {blank.outside}/memory >> router.py",
        f"cat {blank.outside}/insight >> extractors.py",
        selection={"rule": None, "final_pairs": 0},
        **{key: objective[key] for key in ("evaluator", "mutable")},
    )
    assert blank.verdicts() == ["holdout_not_better", "kept"]
    assert blank.json("show", 1)["score"] == 1
