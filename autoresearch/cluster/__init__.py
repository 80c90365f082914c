"""Evaluations on the workers of a Dask cluster, which share no file system with the controller.

On the controller, `executor` gives each `errand` to a worker of the `roster`, over the `link`, with its `cargo`.
On a worker, `remote` hands it to the run's `session`, which has an `inbox`, a `site` and a folder in the `depot`.
Dask is imported only once it is needed, since it is an extra.
"""
