"""Evaluations on the workers of a Dask cluster, which share no file system with the controller.

The controller's side: `executor` runs each job on a worker from the `pool`, through `dask_client`.
The worker's side: `worker` serves it, with `worker_evaluator` for the evaluator and `worker_disk` for the files.
Both use `messages` and `transfer`. Dask is an optional dependency, so it is imported only where it is used.
"""
