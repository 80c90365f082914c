"""Runs an OpenEvolve evaluator on a program, and reports its score only if the evaluation really succeeded."""

from __future__ import annotations

import argparse
import json
import math
import numbers
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module, util
from pathlib import Path
from types import CoroutineType, ModuleType
from typing import TYPE_CHECKING, Any

import autoresearch_eval as ae

if TYPE_CHECKING:
    from autoresearch.evaluation.adapters import standin
else:
    import autoresearch_eval_standin as standin

_SCORE = "combined_score"
_STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")
_OF_ERRORS = ("error", "error_type", "error_message", "traceback")  # among the artifacts
_RESERVED = ("cases", "feedback", "cost", "input_tokens", "output_tokens")  # in our results
_MOST_CHARACTERS = 4000  # of each artifact
_OF_TIMES = re.compile(r"time|second|elapsed|duration", re.IGNORECASE)  # which a failure takes too


@dataclass
class EvaluationResult:
    """For an evaluator that imports it where OpenEvolve is not installed."""

    metrics: dict[str, Any]
    artifacts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> EvaluationResult:
        return cls(metrics)

    def to_dict(self) -> dict[str, Any]:
        return self.metrics

    def has_artifacts(self) -> bool:
        return bool(self.artifacts)


@dataclass
class Outcome:
    metrics: dict[str, float] = field(default_factory=dict)
    flags: set[str] = field(default_factory=set)  # the metrics that are true or false
    texts: dict[str, str] = field(default_factory=dict)
    passed: int = 0  # thresholds
    stopped: str = ""  # why the later stages did not run
    scored_by: str = ""  # the last stage that gave the metric
    fault: str = ""
    signs: dict[str, str] = field(default_factory=dict)  # of a failure, unless --allow names them

    def add(self, result: Any) -> list[str]:
        """Takes what one stage returned, and gives the names of its metrics."""
        if isinstance(result, dict):  # some nest the two parts as an EvaluationResult does
            parts = {
                name: result[name] for name in ("metrics", "artifacts") if isinstance(result.get(name), dict)
            }
            rest = {name: value for name, value in result.items() if name not in parts}
            result = EvaluationResult({**parts.get("metrics", {}), **rest}, parts.get("artifacts", {}))
        metrics, artifacts = getattr(result, "metrics", None), getattr(result, "artifacts", None) or {}
        if not isinstance(metrics, dict):
            raise TypeError(f"The evaluator returned a {type(result).__name__}, and no metrics.")
        for name, value in metrics.items():
            value = value.item() if getattr(value, "shape", None) == () else value  # numpy's and torch's
            if isinstance(value, numbers.Real) or (name == _SCORE and value is not None):
                self.metrics[str(name)] = float(value)
                self.flags |= {name} if isinstance(value, bool) else set()
            elif value is not None:
                self.texts[str(name)] = _text(value)
            if name == "error" and _is_number(value):
                self.signs["error-number"] = f"The evaluator reported an `error` of {value}."
            elif name in ("error", "timeout") and not _is_number(value) and value:
                self.fault = f"The evaluator reported `{name}`: {_text(value)}"
        self.texts.update((str(name), _text(value)) for name, value in artifacts.items())
        for name in _OF_ERRORS:
            if artifacts.get(name):
                self.signs.setdefault(
                    "error-artifact", f"The evaluator reported `{name}`: {self.texts[name]}"
                )
        return list(metrics)

    def objection(self, allowed: list[str]) -> str:
        """Why it has no score; empty if it has one."""
        found = {sign: text for sign, text in self.signs.items() if sign not in allowed}
        options = " ".join(f"--allow={sign}" for sign in found)
        hint = f"If this is no failure, the evaluator's command needs {options}:"
        return self.fault or ("\n".join([hint, *found.values()]) if found else "")

    def mean(self, names: list[str]) -> float:
        return sum(self.metrics[name] / len(names) for name in names)

    def gate(self) -> float:
        """What a threshold is compared with."""
        return self.metrics.get(_SCORE, self.mean([name for name in self.metrics if name != "error"]))

    def averaged(self, features: list[str]) -> list[str]:
        names = [name for name in self.metrics if name not in ("error", *self.flags)]
        return [name for name in names if name not in features] or names


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _text(value: Any) -> str:
    text = f"({len(value)} bytes)" if isinstance(value, bytes) else str(value).strip()
    return text[:_MOST_CHARACTERS]


def stages(evaluator: ModuleType, thresholds: list[float] | None) -> list[str]:
    found: list[str] = []
    for name in () if thresholds is None else _STAGES[: len(thresholds) + 1]:
        if not hasattr(evaluator, name):
            break
        found.append(name)
    return found or ["evaluate"]


def _call(evaluator: ModuleType, name: str, path: str) -> Any:
    result = getattr(evaluator, name)(path)
    return import_module("asyncio").run(result) if isinstance(result, CoroutineType) else result


def evaluate(evaluator: ModuleType, path: str, options: argparse.Namespace, until: str = "") -> Outcome:
    outcome, names = Outcome(), stages(evaluator, options.cascade)
    try:
        for number, name in enumerate(names):
            if options.metric in outcome.add(_call(evaluator, name, path)):
                outcome.scored_by = name
            elif name == options.scored_by:  # or an earlier stage's score would stand in for it
                outcome.fault = outcome.fault or f"{name} gave no {options.metric}."
            if outcome.fault or name in (until, names[-1]):
                break
            score, least = outcome.gate(), options.cascade[number]
            if not score >= least:
                outcome.stopped = f"In {name} the program scores {score:g}, below the threshold {least:g}."
                break
            outcome.passed += 1
    except BaseException:  # an exit too
        outcome.fault = f"The evaluator raised:\n{traceback.format_exc()[-_MOST_CHARACTERS:]}"
    if until:
        outcome.metrics[_SCORE] = outcome.gate()
    return outcome


def judge(outcome: Outcome, options: argparse.Namespace) -> None:
    """Settle the score, and note each sign that it stands for a failure."""
    metrics, name = outcome.metrics, options.metric
    if _SCORE not in metrics and options.mean_of and all(each in metrics for each in options.mean_of):
        metrics[_SCORE] = outcome.mean(outcome.averaged(options.feature))
    if outcome.stopped and outcome.passed < options.passes:  # an earlier stage has another scale
        if options.at_most is None:
            outcome.fault = outcome.fault or outcome.stopped
        elif name in metrics:
            metrics[name] = min(metrics[name], options.at_most)
    score = metrics.get(name)
    if score is None or not math.isfinite(score):
        given = ", ".join(f"{each} = {value:g}" for each, value in metrics.items()) or "no number"
        outcome.fault = outcome.fault or f"The evaluator gave no finite {name}. It gave {given}."
    elif score == options.fails_with:
        outcome.fault = outcome.fault or f"{name} is {score:g}, as for a program that cannot be loaded."
    elif 0 in (score, metrics.get(_SCORE)):
        outcome.signs["zero"] = "The score is exactly 0, which such evaluators give for a failure."
    elif options.zeroed and not any(map(metrics.get, options.zeroed)):
        outcome.signs["zero"] = f"It has 0 for {', '.join(options.zeroed)}, as a broken program does."


def _with_what_the_program_did(outcome: Outcome, done: dict[str, str]) -> Outcome:
    if "failed" in done:
        outcome.fault = f"The program failed:\n{done['failed']}"
    if "raised" in done:
        outcome.signs["raised"] = f"The program raised:\n{done['raised']}"
    return outcome


def _copy(program: str, content: bytes) -> str:
    """As OpenEvolve gives it: a temporary file, with a name that no import has seen."""
    handle, path = tempfile.mkstemp(Path(program).suffix, "program_")
    with open(handle, "wb") as file:
        file.write(content)
    return path


def _load(path: str) -> ModuleType:
    if not util.find_spec("openevolve"):
        module = sys.modules["openevolve"] = sys.modules["openevolve.evaluation_result"] = ModuleType(
            "openevolve"
        )
        vars(module).update(EvaluationResult=EvaluationResult, evaluation_result=module)
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    spec = util.spec_from_file_location("evaluation_module", os.path.abspath(path))
    assert spec and spec.loader
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _survey(
    options: argparse.Namespace, program: str, content: bytes, load: Callable[[str], Any]
) -> dict[str, Any]:
    """What `init` needs to know: how the baseline scores, how it is run, and what a broken program gets."""
    reads: list[str] = []

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        is_path = event == "open" and isinstance(arguments[0], (str, os.PathLike))
        is_path = is_path and not arguments[2] & getattr(os, "O_PATH", 0)  # as for a rule of the sandbox
        if is_path and os.path.abspath(arguments[0]) == program and not standin.is_calling():
            reads.append(event)

    sys.addaudithook(watch)
    found: dict[str, Any] = {"isolated": False, "signs": {}}
    try:
        evaluator = load(options.evaluator)
    except BaseException:
        return {**found, "fault": traceback.format_exc()}
    outcome = evaluate(evaluator, _copy(program, content), options)
    done = standin.events()
    _with_what_the_program_did(outcome, done)
    has_score = _SCORE in outcome.metrics
    if not has_score and options.metric == _SCORE:
        options.mean_of = outcome.averaged(options.feature)
    judge(outcome, options)
    errors = [outcome.signs[sign] for sign in ("raised", "error-artifact") if sign in outcome.signs]
    if outcome.fault or "zero" in outcome.signs:  # beside an error, 0 is no score even for a baseline
        outcome.fault = "\n".join([*errors[:1], outcome.fault]).strip()
    names = stages(evaluator, options.cascade)
    found.update(isolated="loaded" in done, signs=outcome.signs, fault=outcome.fault, stages=names)
    found.update(stopped=outcome.stopped, scored_by=outcome.scored_by)
    found.update(score=outcome.metrics.get(options.metric), passed=outcome.passed, mean_of=options.mean_of)
    found.update(reads_original=bool(reads) or "loaded by name" in done, escapes=False)
    found.update(objects="object" in done, if_broken=None, zeroed=[])
    if outcome.fault:
        return found
    if program.endswith(".py") and not options.in_process:
        with standin.marked(content, lambda text: _copy(program, text)) as path:
            for name in names:  # also those that the baseline does not reach
                with suppress(BaseException):
                    _call(evaluator, name, path)
        done = standin.events()
        found.update(escapes="escaped" in done, objects=found["objects"] or "object" in done)
    if not (found["isolated"] or program.endswith(".py")):  # what a text scores is no failure's value
        return found
    broken = evaluate(evaluator, _copy(program, b")]}: broken on purpose\n"), options)
    if not has_score:  # then a time among the metrics keeps a failure's score from being 0, or constant
        zeros = [name for name, value in broken.metrics.items() if not value and outcome.metrics.get(name)]
        found["zeroed"] = [name for name in zeros if not _OF_TIMES.search(name)]
    judge(broken, options)
    return {**found, "if_broken": None if broken.fault else broken.metrics.get(options.metric)}


def _run(options: argparse.Namespace, load: Callable[[str], Any]) -> int:
    program = os.path.abspath(options.program)
    content = Path(program).read_bytes()
    if options.data:  # a worktree lacks the file that was split
        os.makedirs(os.path.dirname(options.data) or ".", exist_ok=True)
        os.symlink(options.split, options.data)
    if not options.in_process:
        standin.install(program)
    if options.survey:
        ae.report({options.metric: 0}, feedback=json.dumps(_survey(options, program, content, load)))
        return 0
    stage = os.environ.get("AUTORESEARCH_STAGE", "")
    outcome = evaluate(
        load(options.evaluator), _copy(program, content), options, stage if stage in _STAGES else ""
    )
    done = standin.events()
    if "object" in done and "object" not in options.allow:  # numpy.sum(it) would ask it for its own sum
        outcome.signs["object"] = "The program gave an object where only plain values and arrays are trusted."
    judge(outcome, options)
    _with_what_the_program_did(outcome, done)
    feedback = "\n".join(f"{name}: {text}" for name, text in outcome.texts.items() if text)
    if objection := outcome.objection(options.allow):
        ae.report(failed=1, feedback=feedback)
        print(objection, file=sys.stderr)
        return 1
    metrics = {
        f"task_{name}" if name in _RESERVED and name != options.metric else name: value
        for name, value in outcome.metrics.items()
        if math.isfinite(value)
    }
    ae.report(metrics, feedback="\n".join([outcome.stopped, *outcome.signs.values(), feedback]).strip())
    return 0


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluator")
    parser.add_argument("program")
    parser.add_argument("--metric", default=_SCORE)
    parser.add_argument("--cascade", type=lambda text: [float(each) for each in text.split(",") if each])
    for name in ("--feature", "--mean-of", "--zeroed", "--allow"):
        parser.add_argument(name, action="append", default=[])
    parser.add_argument("--fails-with", type=float)
    parser.add_argument("--passes", type=int, default=0)
    parser.add_argument("--at-most", type=float)
    for name in ("--scored-by", "--data", "--split"):
        parser.add_argument(name)
    parser.add_argument("--in-process", action="store_true")
    parser.add_argument("--survey", action="store_true")
    return parser.parse_args(arguments)


def main(arguments: list[str], load: Callable[[str], Any] = _load) -> None:
    """`load` turns the evaluator's path into something with `evaluate(program_path)`."""
    os.dup2(2, 1)  # so that nothing printed can be read as the score
    status = _run(parse(arguments), load)
    sys.stdout.flush()
    os._exit(status)  # without waiting for a thread that the evaluator gave up on


if __name__ == "__main__":
    main(sys.argv[1:])
