"""What the process that tests/forked.py forks from has imported."""

import importlib
import pkgutil

import autoresearch
from autoresearch.spec.evaluator import Evaluator
from autoresearch.spec.objective import Objective

for module in pkgutil.walk_packages(autoresearch.__path__, "autoresearch."):
    if not module.name.endswith(("__main__", "sitecustomize")):
        importlib.import_module(module.name)
for name in ("scipy.special", "jmespath", "tests.forked"):
    importlib.import_module(name)
for model in (Evaluator, Objective):
    model.model_rebuild()
