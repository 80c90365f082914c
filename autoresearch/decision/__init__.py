"""Pure functions from a run's state to what comes next, and to what its measurements show.

Start at `schedule`. A verdict comes from `selection` and `confirm`, then `keep_checks` and `holdout_gate`.
The result of a run comes from `final_gain` and `scope`.
"""
