"""Registers evaluators, and runs them to measure a tree.

The `registry` copies an evaluator's `sources` and `pins` them by content. The loop hands each job to an
`executor`, such as the `local` one. There, a `workspace` builds the tree and runs the evaluator's commands in
their `confinement`, and `results` reads the score.
"""
