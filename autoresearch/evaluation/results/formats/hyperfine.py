"""hyperfine's --export-json: the median wall time of each command."""

import statistics
from collections.abc import Iterator

from autoresearch.evaluation.results.formats.common import (
    Object,
    Timing,
    field,
    lists_under,
    object_list,
    quoted,
    seconds,
)
from autoresearch.util.values import Failure

ADVICE = "Pass --export-json FILE, and set `result` to that file."

_TOO_SHORT = "hyperfine subtracts the shell's start-up; pass --shell=none."


def cases(source: str) -> Iterator[Timing]:
    exports = lists_under(source, "results")
    for results, following in zip(exports, [*exports[1:], []], strict=True):
        # It exports again after each command, so /dev/stdout gets every stage of one list.
        if following[: len(results)] != results:
            yield from map(_case, results)


def _case(result: Object) -> Timing:
    name = field(result, "name" if result.get("name") else "command", str)
    # A scan's parameter need not appear in the command.
    if result.get("parameters"):
        parameters = field(result, "parameters", dict)
        name += f" ({', '.join(f'{key}={value}' for key, value in sorted(parameters.items()))})"

    codes = field(result, "exit_codes", list) if "exit_codes" in result else []
    if "measurements" in result:
        codes = [run.get("exit_code", 0) for run in object_list(result, "measurements")]
    if any(code != 0 for code in codes):
        raise Failure(
            "bad_result",
            f"{quoted(name)} exited with another status than 0, so its time means nothing. "
            "Remove --ignore-failure; if that status is expected, test for it in the command.",
        )

    if "summary" in result:  # from 2.0
        wall = field(field(result, "summary", dict), "time_wall_clock", dict)
        return name, seconds(name, wall.get("median"), field(wall, "unit", str), _TOO_SHORT)
    if "median" not in result and result.get("times"):  # the earliest exports
        times = field(result, "times", list)
        return name, statistics.median(seconds(name, time, "s", _TOO_SHORT) for time in times)
    return name, seconds(name, result.get("median"), "s", _TOO_SHORT)
