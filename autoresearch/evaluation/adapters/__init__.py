"""Programs that run another tool's evaluator. They run in the user's own Python, which may be as old as 3.8.

An evaluator whose command names `{dir}/autoresearch_eval_NAME.py` is registered with a copy of NAME.py, and of
each adapter that this names in the same way. Nothing else here imports them.
"""
