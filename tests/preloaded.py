"""What the process that tests/forked.py forks from has imported and compiled."""

import gc
import importlib
import pkgutil
import sys

import autoresearch
from autoresearch.config.evaluator import Evaluator
from autoresearch.config.objective import Objective
from autoresearch.proposers import brief
from autoresearch.reports import templates
from tests import supervisors

for module in pkgutil.walk_packages(autoresearch.__path__, "autoresearch."):
    if not module.name.endswith(("__main__", "sitecustomize")):
        importlib.import_module(module.name)
for name in ("scipy.special", "jmespath", "detect_secrets", "tests.crashes"):
    importlib.import_module(name)
for model in (Evaluator, Objective):
    model.model_rebuild()
for run in brief.examples.runs("command"):  # compiling its template is half the cost of a short run
    brief.build(run)
for name in ("page.html.jinja", "figures.html.jinja", "markdown.md.jinja"):
    templates.environment(markup=".html" in name).get_template(name)
SUPERVISORS = supervisors.serve() if sys.platform == "linux" else None
gc.freeze()  # or a collection in a fork would copy every page
