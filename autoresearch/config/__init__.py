"""The objective and evaluator files, and the value types that every package shares."""
