"""The share of requests that get the right tool with exactly the right arguments, or rightly get none."""

import autoresearch_eval as ae  # first: it keeps the candidate's files from being imported here

# isort: split
from collections import Counter, defaultdict

import phrasings
from phrasings import Call, Case

SHOWN = 10  # kinds of mistake in the feedback, with an example of each


def checked(reply: object, request: str) -> Call | None:
    match reply:
        case None:
            return None
        case (str(tool), dict(arguments)) if all(map(is_argument, arguments.items())):
            return tool, arguments
    raise SystemExit(
        f"route({request!r}) returned {reply!r:.200}. Return None or (tool, arguments): a name, and a dict "
        "from names to text, finite numbers, booleans or None."
    )


def is_argument(item: tuple[object, object]) -> bool:
    name, value = item
    finite = isinstance(value, float) and value - value == 0
    return isinstance(name, str) and (finite or isinstance(value, str | int | None))


def tool_of(call: Call | None) -> str:
    return call[0] if call else "no tool"


def mistake(given: Call | None, right: Call | None) -> str | None:
    """What kind it is, or None for a right answer. 5.0 is as good as 5, but 1 is not True."""
    if given is None and right is None:
        return None
    if given is None or right is None or given[0] != right[0]:
        return f"{tool_of(right)} taken for {tool_of(given):.40}"
    if given[1].keys() != right[1].keys():
        return f"{right[0]} with missing or extra arguments"
    wrong = [
        name
        for name, value in right[1].items()
        if given[1][name] != value or isinstance(given[1][name], bool) != isinstance(value, bool)
    ]
    return f"{right[0]} with a wrong {' and '.join(wrong)}" if wrong else None


def feedback(cases: list[Case], answers: list[Call | None], mistakes: list[str | None]) -> str:
    counts = Counter(filter(None, mistakes))
    lines = [f"{counts.total()} of {len(cases)} answers are wrong."]
    for kind, count in counts.most_common(SHOWN):
        first = mistakes.index(kind)
        request, right = cases[first]
        lines += [
            f"{count} x {kind}, as in: {request}",
            f"    right: {right}; given: {answers[first]!r:.150}",
        ]
    return "\n".join(lines)


def main() -> None:
    by_id = phrasings.by_id(ae.data())
    cases = list(by_id.values())
    try:
        with ae.Candidate("router.py:route", timeout=5, load_timeout=30) as route:
            answers = [checked(route(case.request), case.request) for case in cases]
    except ae.CandidateError as error:
        raise SystemExit(str(error)) from None
    mistakes = [mistake(given, case.answer) for given, case in zip(answers, cases, strict=True)]
    by_tool = defaultdict(list)
    for case, each in zip(cases, mistakes, strict=True):
        by_tool[tool_of(case.answer)].append(each)
    # A proposer learns more from each tool's share. An interval needs cases whose mean is the score.
    shares = {tool: its.count(None) / len(its) for tool, its in sorted(by_tool.items())}
    passes = {id: each is None for id, each in zip(by_id, mistakes, strict=True)}
    ae.report(
        accuracy=mistakes.count(None) / len(cases),
        cases=shares if ae.split() == "dev" else passes,
        feedback=feedback(cases, answers, mistakes),
    )


if __name__ == "__main__":
    main()
