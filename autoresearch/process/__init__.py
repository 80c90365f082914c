"""The one way to start a proposer, a check or an evaluator.

The controller gives a `job` to a `supervisor`. In the `supervisor_process`, `sandbox.spawn` starts the job, and
the `monitor` enforces its limits and ends all of its descendants.
"""
