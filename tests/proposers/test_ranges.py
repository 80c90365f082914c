import pytest

from autoresearch.proposers import ranges

RATE = {"m.py#RATE": {"low": 0.1, "high": 5}}
TWO = RATE | {"c.yaml#opt.n": {"low": -2, "high": 12}}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *(
            (f"m.py#RATE{each}", RATE)
            for each in (" 0.1 to 5", " from 0.1 to 5.", " 0.1..5", " 0.1-5", ": 0.1 \u2013 5", " in [0.1, 5]", "=(0.1,5)",
                         " between .1 and 5", " low=0.1 high=5", " = { low = 0.1, high = 5 }", " 5 to 0.1",
                         " (currently 2) 1e-1 to 5", " = 2 (0.1 to 5)", " 0.1 to 5, since 7 diverges", " ∈ [0.1, 5]")
        ),
        *((f"{each} 0.1 to 5", RATE) for each in ("`m.py#RATE`", "**m.py:RATE**", "RATE in m.py", "`RATE` (m.py):")),
        *((f"m.py#RATE 0.1 to 5{each}c.yaml#opt.n -2 to 12", TWO) for each in ("; ", ", ", " - ", " 2. ", " and ")),
        ('{"m.py#RATE": {"low": 0.1, "high": 5}}', RATE),
        ("RATE 1e-5 to 0.1 (log scale), N 2-12 step 2", {"RATE": {"low": 1e-5, "high": 0.1, "log": True},
                                                         "N": {"low": 2, "high": 12, "step": 2}}),
        ("- A: [1, 2] - B: -3--1", {"A": {"low": 1, "high": 2}, "B": {"low": -3, "high": -1}}),
        *((f"B {each}", {"B": {"low": -3, "high": -1}}) for each in ("[-3, -1]", "-3..-1", "-3 to -1")),
        ("N 1,000 to 5e3", {"N": {"low": 1000, "high": 5000}}),
        *((f"c.yaml#opt {each}", {"c.yaml#opt": {"choices": ["adam", "sgd"]}})
          for each in ("adam|sgd", '["adam", "sgd"]', "one of adam, sgd", "in {adam, sgd}", "choices: adam or sgd.")),
        ("N [8, 16, 32]; M {1, 2}", {"N": {"choices": [8, 16, 32]}, "M": {"choices": [1, 2]}}),
        ("m.py#ON True/False", {"m.py#ON": {"choices": [True, False]}}),
        *((each, {}) for each in ("", "none", "None.", "N/A", "-", "no constants")),
        ("m.py#RATE a bit higher", {"m.py#RATE": "a bit higher"}),
        ("the learning rate", "the learning rate"),
    ],
)  # fmt: skip
def test_a_range_is_read_however_it_is_written(line, expected):
    assert repr(ranges.parse(line)) == repr(expected)  # which tells 5 from 5.0
