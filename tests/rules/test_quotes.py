import pytest

from autoresearch.datasets import cases
from autoresearch.rules.cheating.fingerprints import Fingerprints
from autoresearch.rules.cheating.quotes import Quotes

ASK = "Answer the following question with a single number"
DEV = f"id,question,answer\ncase-1,{ASK}: how many legs have three spiders,24\ncase-2,12 * 12,144\ncase-3,1 + 1,2\n"
HELD = (
    f"id,question,answer\ncase-7,{ASK}: a baker sells eleven loaves every morning before the market opens,77\n"
    "case-8,17 * 23,391\ncase-9,918273645,1\n"
)


@pytest.mark.parametrize(
    ("text", "quotes"),
    [
        ("One has 'SELLS eleven loaves,\nevery morning before the market' in it", True),
        ("17*23 gives 391", True),
        ("It says: count down the seconds", True),
        ("Watch out for case-8.", True),
        ("Try the seed 918273645", True),
        (f"Every prompt starts with '{ASK}'", False),
        ("case-2 wants 12 * 12 = 144, and case-1 asks how many legs have three spiders", False),
        ("Word problems about a market need 2 steps; 17 of 23 tries scored 0.77", False),
    ],
)
def test_only_what_is_held_out_counts(text, quotes):
    prints = Fingerprints()
    for name, data in (("dev", DEV), ("holdout", HELD)):
        prints.add(name, cases.read(data.encode(), "a.csv", None), on_dev=name == "dev")
    assert Quotes([HELD, 'say = "count down the seconds"'], [DEV], prints).found_in(text) is quotes
