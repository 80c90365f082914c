"""Records of agents' work, in or outside a run, and the privacy scan that other features use too.

`parser` checks a file against the `schema`, and `records` stores it in the repository's journal, which
`journals` finds. `attempts` presents runs as records, `batch` selects records, and `summary` counts them.
"""
