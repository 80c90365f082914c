"""Evaluations on the workers of a Dask cluster, which share no file system with the controller.

On the controller: address, link, roster, cargo and executor. On a worker: remote, session and depot.
Only link imports Dask.
"""
