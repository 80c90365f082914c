"""Proposers make candidates. Each kind derives from `base.BaseProposer`, and has one line in `kinds`."""
