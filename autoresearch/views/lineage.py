"""Attempts as a tree. At each fork, the child with the most keeps below it continues straight down."""

from collections.abc import Iterator

from autoresearch.util.units import show_score
from autoresearch.views import layout, phrases
from autoresearch.views.documents import Document


def draw(attempts: list[Document]) -> str:
    rows = (
        (f"{lead}{each['attempt']}", phrases.verdict(each), show_score(each["score"]), phrases.gist(each))
        for lead, each in _AttemptTree(attempts).lines()
    )
    return layout.table(("ATTEMPT", "VERDICT", "SCORE", "WHAT"), rows)


class _AttemptTree:
    def __init__(self, attempts: list[Document]) -> None:
        self._children: dict[int, list[Document]] = {each["attempt"]: [] for each in attempts}
        self._roots = [each for each in attempts if each["parent"] not in self._children]
        for each in attempts:
            self._children.get(each["parent"], []).append(each)
        order = list(self._roots)
        for each in order:
            order += self._children[each["attempt"]]
        self._weight: dict[int, tuple[int, int]] = {}  # the keeps, and all the attempts, from there on
        for each in reversed(order):
            below = [self._weight[child["attempt"]] for child in self._children[each["attempt"]]]
            keeps, size = map(sum, zip((each["verdict"] == "kept", 1), *below, strict=True))
            self._weight[each["attempt"]] = keeps, size

    def lines(self) -> Iterator[tuple[str, Document]]:
        for root in self._roots:
            yield from self._line(root, "", "")

    def _line(self, attempt: Document | None, lead: str, indent: str) -> Iterator[tuple[str, Document]]:
        while attempt:
            yield lead + ("● " if attempt["verdict"] in ("baseline", "kept") else "○ "), attempt
            children = self._children[attempt["attempt"]]
            trunk = max(children, key=lambda each: self._weight[each["attempt"]], default=None)
            if trunk and self._weight[trunk["attempt"]] == (0, 1):
                trunk = None
            for child in children:
                if child is not trunk:
                    last = trunk is None and child is children[-1]
                    yield from self._line(
                        child, indent + ("└─" if last else "├─"), indent + ("  " if last else "│ ")
                    )
            attempt, lead = trunk, indent
