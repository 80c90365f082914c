"""The outer loop: the same search, whose candidate is a researcher and whose evaluator starts inner runs."""
