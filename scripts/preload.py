"""Import and compile what the commands use, for a process that runs each of them in a fork."""

import gc
import importlib
import os
import pkgutil

from pydantic import BaseModel

import autoresearch
from autoresearch.proposers import brief
from autoresearch.proposers.agent import presets
from autoresearch.reports import templates


def load() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # threads do not survive a fork
    for module in pkgutil.walk_packages(autoresearch.__path__, "autoresearch."):
        # An adapter is a script for an evaluator's own Python.
        if not module.name.endswith(("__main__", "sitecustomize")) and ".adapters." not in module.name:
            importlib.import_module(module.name)
    for name in ("scipy.special", "jmespath", "detect_secrets"):
        importlib.import_module(name)
    _build(BaseModel)
    presets.every()
    for run in brief.examples.runs("command"):  # compiling its template is half the cost of a short run
        brief.build(run)
    for name in ("page.html.jinja", "figures.html.jinja", "markdown.md.jinja"):
        templates.environment(markup=".html" in name).get_template(name)
    gc.freeze()  # or a collection in a fork would copy every page


def _build(model: type[BaseModel]) -> None:
    for each in model.__subclasses__():
        if each.__module__.startswith("autoresearch."):
            each.model_rebuild()
        _build(each)
