"""One module for each command, with its options, its text and, if it is public, its Python function.

A module's `cli` is its click command, which cli.py lists. A public function returns the document that `--json`
prints. Its `run` is a run's id or a unique prefix, or None for the current repository's latest run.

Two modules are not commands: `common` has shared helpers, and `control` starts a run's controller.
"""
