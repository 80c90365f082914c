"""Makes requests, and their right answers, from a split's file. No phrasing is in this code.

In a template, `{city}` is a value from the split's list `city`, and the argument of that name.
`{target:currency}` is a value from `currency`, and the argument `target`. `{_:city}` is a distractor.
A list of values is a table where the words differ from the argument, as in `"7 pm" = "19:00"`.
"""

import random
import re
import string
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

Call = tuple[str, dict[str, Any]]


class Case(NamedTuple):
    request: str
    answer: Call | None


def load(path: Path) -> list[Case]:
    return list(by_id(path).values())


def by_id(path: Path) -> dict[str, Case]:
    """An id such as `set_timer.0.3/7` names the template too, since one template's requests tend to fail together."""
    split = tomllib.loads(path.read_text())
    generator = random.Random(split["seed"])
    cases = {
        case.request: (f"{intent.get('tool', 'none')}.{section}.{place}/{number}", case)  # each request once
        for section, intent in enumerate(split["intents"])
        for number in range(split["draws"])
        for place, template in enumerate(intent["templates"])
        for case in [draw(template, intent, split, generator)]
    }
    # Shuffled, so that the order says nothing of the tool.
    return dict(generator.sample(list(cases.values()), len(cases)))


def draw(template: str, intent: dict[str, Any], split: dict[str, Any], generator: random.Random) -> Case:
    request = generator.choice(split["openings"])
    arguments = dict(intent.get("arguments", {}))
    used = []  # nobody converts euros to euros
    for literal, name, kind, _ in string.Formatter().parse(template):
        request += misspelt(literal, split["typos"], generator)
        if name:
            values = split["values"][kind or name]
            pairs = values.items() if isinstance(values, dict) else zip(values, values, strict=True)
            said, value = generator.choice([pair for pair in pairs if pair[1] not in used])
            request += str(said)
            used.append(value)
            if name != "_":
                arguments[name] = value
    return Case(request, (intent["tool"], arguments) if "tool" in intent else None)


def misspelt(text: str, rate: float, generator: random.Random) -> str:
    """Only inside words of five letters or more, which stay readable."""

    def slip(match: re.Match[str]) -> str:
        word = match[0]
        if generator.random() >= rate:
            return word
        at = generator.randrange(1, len(word) - 2)
        this, following = word[at], word[at + 1]
        dropped, doubled, swapped = following, this + this + following, following + this
        return word[:at] + generator.choice([dropped, doubled, swapped]) + word[at + 2 :]

    return re.sub(r"[a-z]{5,}", slip, text)
