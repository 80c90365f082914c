"""The one way to start a proposer, a check or an evaluator."""
