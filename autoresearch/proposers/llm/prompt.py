"""What the model is told, with the parts that change least first, since providers cache by prefix."""

from collections.abc import Mapping

from autoresearch.proposers.llm.blocks import Swap, Whole
from autoresearch.proposers.llm.markup import fenced
from autoresearch.proposers.llm.sources import Source
from autoresearch.proposers.protocol import Assignment
from autoresearch.util.text import listing, printable

_FORMAT = """\
You improve a project by editing its files. The files that you may edit come first below, and then your brief. \
You have no tools and cannot run or open anything: your reply is the whole of your work.

# How to reply

Start with a line `Hypothesis:` that says why your change should help, and a line `Prediction:` that says what \
the measurement will show. Then give the edits.

To change a part of a file, give its path, and then a block like this:

path/to/file
<<<<<<< SEARCH
lines copied exactly from the file
=======
the lines to put in their place
>>>>>>> REPLACE

The lines to search for must occur only once in the file. Give as many blocks as you need. They apply in order.

To create a file, or to rewrite one, give its path, and then all of its content in a code fence:

path/to/file
```
every line of the file
```

Never stand in for lines with a remark such as "rest unchanged". If one edit fails, none is applied."""
_CLOSING = "Now reply with `Hypothesis:`, `Prediction:` and the edits, each under the path of its file."
_ECHOED = 2000

EDIT_AGAIN = (
    "Nothing was applied, so the files are still as shown above. Send all of your edits again, corrected."
)
VERDICT_AGAIN = (
    "Reply with a line `Verdict: pass` or `Verdict: veto`, and then a line `Reason:` with your reason."
)


def opening(assignment: Assignment, shown: Mapping[str, Source]) -> str:
    """The files precede the brief: they change with a keep, and it changes with every attempt."""
    run = assignment.run
    changed = {path: past.number for past in run.past if past.verdict == "kept" for path in past.paths}
    order = sorted(shown, key=lambda path: (changed.get(path, 0), path))
    parts = [_FORMAT, "# Files", *(f"{path}\n{fenced(shown[path].text)}" for path in order)]
    if others := [path for path in run.editable if path not in shown]:
        parts.append(f"Not shown, so not to be edited: {printable(listing(others, 50))}")
    return "\n\n".join([*parts, assignment.brief.strip(), _CLOSING])


def is_example(edit: Swap | Whole) -> bool:
    """Small models recite their instructions, and the example must not then replace a file."""
    lines = edit.content.splitlines() if isinstance(edit, Whole) else edit.splits[0][0]
    return lines in (["every line of the file"], ["lines copied exactly from the file"])


def echo(reply: str, cut_off: bool) -> str:
    """A reply that ran out of room would leave none for the next. Some servers refuse an empty message."""
    if cut_off and len(reply) > _ECHOED:
        return reply[:_ECHOED] + "\n[cut off]"
    return reply.strip() or "[no reply]"
