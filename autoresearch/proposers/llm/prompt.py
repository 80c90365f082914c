"""The prompt. The parts that change least come first, since providers cache by prefix."""

from collections.abc import Mapping

from autoresearch.proposers.llm.files import TextFile
from autoresearch.proposers.llm.parser import Replacement, WholeFile, fenced
from autoresearch.proposers.protocol import Assignment
from autoresearch.util.text import listing, printable

_FORMAT = """\
You improve a project by editing its files. The files that you may edit come first below, and then your brief. \
You have no tools and cannot run or open anything: your reply is all that you can do.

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

Never replace lines with a remark such as "rest unchanged". If one edit fails, none is applied."""
_CLOSING = "Now reply with `Hypothesis:`, `Prediction:` and the edits, each under the path of its file."
_ECHOED = 2000

EDIT_AGAIN = (
    "Nothing was applied, so the files are still as shown above. Send all of your edits again, corrected."
)
VERDICT_AGAIN = (
    "Reply with a line `Verdict: pass` or `Verdict: veto`, and then a line `Reason:` with your reason."
)


def opening(assignment: Assignment, shown: Mapping[str, TextFile]) -> str:
    """The first message. The files change only with a keep, so they come before the brief."""
    run = assignment.run
    changed = {path: past.number for past in run.past if past.verdict == "kept" for path in past.paths}
    order = sorted(shown, key=lambda path: (changed.get(path, 0), path))
    parts = [_FORMAT, "# Files", *(f"{path}\n{fenced(shown[path].text)}" for path in order)]
    if others := [path for path in run.editable if path not in shown]:
        parts.append(f"Not shown, so not to be edited: {printable(listing(others, 50))}")
    return "\n\n".join([*parts, assignment.brief.strip(), _CLOSING])


def is_example(edit: Replacement | WholeFile) -> bool:
    """Small models recite their instructions, and the example must not then replace a file."""
    lines = edit.content.splitlines() if isinstance(edit, WholeFile) else edit.splits[0][0]
    return lines in (["every line of the file"], ["lines copied exactly from the file"])


def echo(reply: str, cut_off: bool) -> str:
    """The model's reply as it is sent back: short if it filled the context, and never empty, which servers refuse."""
    if cut_off and len(reply) > _ECHOED:
        return reply[:_ECHOED] + "\n[cut off]"
    return reply.strip() or "[no reply]"
