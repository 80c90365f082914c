"""From what a model writes to the bytes in the worktree."""

import codecs
from types import SimpleNamespace

import pytest

from autoresearch.proposers.llm import files
from tests.proposers.llm_support import llm_fixture  # noqa: F401
from tests.proposers.model_server import completion, edit, whole

A = "src/a.py"
OLD = "def f(x):\n    if x:\n        return 1\n    return 2\n\n\ndef g():\n    return 10\n"
NEW = OLD.replace("return 2", "return 3")
BLOCK = "<<<<<<< SEARCH\n    return 2\n=======\n    return 3\n>>>>>>> REPLACE\n"
GOOD = f"{A}\n{BLOCK}"
DRAFT = edit(A, "return 10", "return 11")
DIFF = f"--- a/{A}\n+++ b/{A}\n@@ -9,2 +9,2 @@\n         return 1\n-    return 2\n+    return 3\n"

SPELLINGS = {
    "fence around all": f"Sure!\n\n```python\n{GOOD}```\nThat is all.",
    "fence under the name": f"**File: `{A}`**\n```python\n{BLOCK}```",
    "fence never closed": f"### ./{A}:\n```\n{BLOCK}",
    "name in the fence's label": f"```python:{A}\n{BLOCK}```",
    "name on the marker": BLOCK.replace("SEARCH", f"SEARCH {A}"),
    "name without its folder": f"a.py\n{BLOCK}",
    "name of the example": f"path/to/file\n{BLOCK}",
    "no name": BLOCK,
    "short markers": GOOD.replace("<<<<<<<", "<<<<").replace(">>>>>>>", ">>>>"),
    "second divider": GOOD.replace(">>>>>>>", "=======\n>>>>>>>"),
    "CRLF": GOOD.replace("\n", "\r\n"),
    "in order": edit(A, "    return 2", "    return 5") + edit(A, "    return 5", "    return 3"),
    "illustrated": f"{GOOD}Now it reads:\n```python\n    return 3\n```",
    "think": f"<think>\n{DRAFT}```\n</think>\n{GOOD}",
    "think unopened": f"Let me see.\n{DRAFT}No.</think>{GOOD}",
    "think unopened, with a broken draft": f"Let me see.\n```\n<<<<<<< SEARCH\nNo.\n</think>\n\n{GOOD}",
    "think unclosed, afterwards": f"{GOOD}<thinking>\n{DRAFT}",
    "reasoning_content": completion(GOOD, reasoning_content=DRAFT),
    "parts": completion([{"type": "thinking", "text": DRAFT}, {"type": "text", "text": GOOD}]),
    "whole": f"{A}\n```python\n{NEW}```",
    "whole, in a sentence": f"Here is the new `{A}` for you:\n\n~~~\n{NEW}~~~",
    "whole, named by a comment": f"```python\n# {A}\n{NEW}```",
    "whole, no name": f"```python\n{NEW}```\nRun it:\n```bash\npython a.py\n```",
    "whole, before and after": f"{A}\n```\n{OLD}```\n{A}\n```\n{NEW}```",
    "whole, in a list": "".join(f"   {line}\n" for line in ["1. " + A, "```", *NEW.splitlines(), "```"]),
    "diff": f"```diff\n{DIFF}```",
    "bare diff": f"{DIFF}\nDone.",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_one_edit(llm, name):
    llm.write({A: OLD})
    proposal = llm.propose(SPELLINGS[name])
    assert (proposal.detail, llm.read(A).decode(), len(llm.server.requests)) == ("", NEW, 1)


@pytest.mark.parametrize(
    ("old", "search", "replacement", "new"),
    [
        ("a\n    b\n        c\n", "b\n    c", "b\n    d\ne", "a\n    b\n        d\n    e\n"),
        ("a\n    b\n        c\n", "b\n        c", "b\n        d", "a\n    b\n        d\n"),
        ("a\n    b\n        c\n", "b\nc", "b\nd", "a\n    b\n        d\n"),
        ("a\n    b\n", "b", "    c", "a\n    c\n"),
        ("a\n    b\n", "a\n  b", "a\n  b\n    c", "a\n    b\n        c\n"),
        ("a\n\tb\n", "    b", "    b\n        c", "a\n\tb\n\t\tc\n"),
        ("a  \n\nb\n", "\na\nb\n", "\nc\n", "c\n"),
        ("x = 1\n  x = 1\n", "x = 1", "x = 2", "x = 2\n  x = 1\n"),
        ("f(n=1, m=2)\nf(n=10)\n", "n=1", "n=3", "f(n=3, m=2)\nf(n=10)\n"),
        ("Title\n=======\nold\n", "Title\n=======\nold", "Title\n=======\nnew", "Title\n=======\nnew\n"),
        ("a\n```\nb\n```\n", "b\n```", "c\n```", "a\n```\nc\n```\n"),
        ("<think>\na\n</think>\n", "<think>\na\n</think>", "</think>", "</think>\n"),
        ("a\x0cb\u2028c\nd", "d", "e", "a\x0cb\u2028c\ne"),
        ("a\n", "a", "# Keep the rest of the code fast.\na", "# Keep the rest of the code fast.\na\n"),
        ("", "", "a", "a\n"),
    ],
)
def test_matching(llm, old, search, replacement, new):
    llm.write({"src/t": old})
    assert llm.propose(edit("src/t", search, replacement)).detail == ""
    assert llm.read("src/t").decode() == new


FAULTS = [
    (None, "is empty"),
    (completion(None, reasoning_content=GOOD), "no answer after it"),
    (f"<think>\n{GOOD}", "no answer after it"),
    (completion(GOOD, "length"), "cut off"),
    (completion(f"{A}\n```\n{NEW[:30]}", "length"), "cut off"),
    (f"{A}\n```\n{NEW}", "never closed"),
    (GOOD.removesuffix(">>>>>>> REPLACE\n"), "no line `>>>>>>> REPLACE`"),
    (GOOD.replace("=======\n", ""), "no line `=======`"),
    (GOOD + DRAFT.replace("<<<<<<< SEARCH", ""), "no line `<<<<<<< SEARCH`"),
    ("Use a cache.", "has no edit"),
    (f"```\n{NEW}```", "has no edit"),
    (whole(A, OLD), "as it was"),
    (GOOD + edit(A, "return 100", "pass"), "most similar lines that it has are:\n```\n    return 10"),
    (edit(A, "return", "yield"), "at lines 3, 4, 8"),
    (edit(A, "", "x = 1"), "no lines to search for"),
    (edit(A, "if x:\nreturn 1", "if x:\ny = 1\nreturn y"), "with the indentation"),
    (edit("", "nowhere", "x"), "which file"),
    (edit("src/b.py", "a", "b"), "no file src/b.py"),
    (whole(A, NEW) + whole(A, NEW + "x = 1"), "Several code fences"),
    (whole(A, "def f(x):\n    return 3"), "only a part"),
    (whole(A, NEW.replace("    return 10", "    pass  \n    # ... rest unchanged")), "left out"),
    (whole(A, NEW.replace("    return 10", "    # The rest of the code stays")), "left out"),
    (whole(A, "def f(x):\n    ...\n\ndef g():\n    return 11"), "left out"),
    (whole("src/n.md", "Run\n```\nmake\n```\nDone"), "more backticks"),
    (edit(A, "return 2", "return (2"), "at line 4"),
    (edit(A, "return 2", "return '\0'"), "does not parse"),
    (GOOD + edit("src/c.json", "1", "1,"), "c.json does not parse"),
    (GOOD + whole("src/c.toml", "a = "), "c.toml does not parse"),
    (GOOD + whole("src/x", "1") + whole("src/y", "1"), "at most 2 files"),
    (GOOD + whole("README.txt", "x"), "may not be changed"),
    (whole("src/locked/x", "x"), "may not be changed"),
    (whole("src/../../x", "x"), "not a path inside"),
    (whole("src/.GIT/config", "x"), "not a path inside"),
    (whole("src/" + "x" * 300, "x"), "too long"),
    (whole(f"{A}/x", "x"), "inside a file"),
    (whole("src/x/y", "1") + whole("src/x", "1"), "not one of the files shown"),
    (whole("src/blob", "x"), "not one of the files shown"),
]


@pytest.mark.parametrize(("reply", "complaint"), FAULTS, ids=[each[1][:20] for each in FAULTS])
def test_a_fault_is_sent_back_once_and_nothing_of_it_is_applied(llm, reply, complaint):
    llm.write({A: OLD, "src/c.json": "[1]", "src/blob": b"\0\0\1\2"})
    llm.run["max_edits"] = 2
    proposal = llm.propose(reply, "No.")
    first, second = llm.server.requests
    assert complaint in second.last and second.prompt == first.prompt
    assert all(message["content"] for message in second.body["messages"])
    assert (proposal.outcome, proposal.reason) == ("failed", "proposer_error")


# Replies of SmolLM2-135M-Instruct, shortened.
REAL = [
    (
        "```python\nimport os\nimport numpy as np\n\ndef guess():\n    number = 3\n    return number\n\n# Paths\n"
        "path_to_file = '/path/to/file'\n\n# Notes\n# Make one focused change, and hand in with your hypothesis and",
        "length",
        "cut off",
    ),
    (
        "\nThe following two lines are the same as the last line of the previous response.\n\n"
        "Hypothesis: what you changed, and why that should help\n"
        "Prediction: what the measurement will show if you are right\n\nThe scores are not measured",
        "length",
        "cut off",
    ),
    ("The first edit was rejected, and the hypothesis was not tested.\n\n" * 6, "stop", "has no edit"),
    (
        "The metric is `error`; lower is better.\n\nRemember that it's better to make one edit, rather than two.",
        "stop",
        "has no edit",
    ),
    (
        "To change a part of a file, give its path, and then a block like this:\n\n"
        "path/to/file\n```\nevery line of the file\n```",
        "stop",  # it was cut off just here, which is all that kept the example out of the file
        "has no edit",
    ),
]


@pytest.mark.parametrize(("reply", "finish", "complaint"), REAL, ids=range(len(REAL)))
def test_real_replies(llm, reply, finish, complaint):
    llm.write({"guess.py": "def guess():\n    number = 3\n    return number\n"})
    llm.run["mutable"] = ["guess.py"]
    proposal = llm.propose(completion(reply, finish))
    assert proposal.outcome == "failed" and complaint in proposal.detail


def test_a_repair_keeps_the_first_account_and_sums_the_usage(llm):
    llm.write({A: OLD})
    usage = {"prompt_tokens": 7, "completion_tokens": 1, "cost": 0.5}
    first = "**Hypothesis:** More.\nPrediction: Up.\n" + edit(A, "absent", "Hypothesis: code")
    proposal = llm.propose(first, completion(f"Sorry.\n\n{GOOD}", usage=usage))
    assert (proposal.hypothesis, proposal.prediction, llm.read(A).decode()) == ("More.", "Up.", NEW)
    assert proposal.usage == {"input_tokens": 107, "output_tokens": 21, "cost": 0.5}
    assert b"More." in proposal.log and b"Sorry." in proposal.log


def test_a_much_shorter_file_is_taken_when_it_is_sent_again(llm):
    llm.write({A: OLD})
    assert llm.propose(whole(A, "f = g = int")).outcome == "proposed"
    assert llm.read(A) == b"f = g = int\n"


def test_new_files_and_a_block_that_only_one_file_fits(llm):
    llm.write({A: OLD, "src/c.json": "[1] // a dialect"})
    readme = "Run\n```sh\nmake\n```"
    reply = BLOCK + whole("src/new/n.md", readme) + edit("src/b", "", "b") + edit("c.json", "1", "2")
    assert llm.propose(reply).detail == ""
    found = [llm.read(path).decode() for path in (A, "src/new/n.md", "src/b", "src/c.json")]
    assert found == [NEW, readme + "\n", "b\n", "[2] // a dialect"]


@pytest.mark.parametrize("reply", [edit("src/t", "old", "new"), whole("src/t", "é\nnew\nend")])
@pytest.mark.parametrize(
    ("mark", "encoding", "text"),
    [
        (b"", "utf-8", "é\r\n{}\r\nend"),
        (b"", "utf-8", "é\r\n{}\nend\n"),
        (codecs.BOM_UTF8, "utf-8", "é\n{}\nend\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "é\r\n{}\r\nend\r\n"),
    ],
)
def test_bytes_and_modes_are_kept(llm, reply, mark, encoding, text):
    llm.write({"src/t": mark + text.format("old").encode(encoding)})
    (llm.tree / "src/t").chmod(0o755)
    llm.propose(reply)
    assert "src/t\n```\né\nold\nend\n```" in llm.server.requests[0].prompt
    assert llm.read("src/t") == mark + text.format("new").encode(encoding)
    assert (llm.tree / "src/t").stat().st_mode & 0o777 == 0o755


def test_a_file_that_is_not_unicode_is_neither_shown_nor_changed(llm):
    llm.write({"src/t": b"\xe9\nold\n"})
    assert llm.propose(whole("src/t", "new")).outcome == "failed"
    assert "\nold\n" not in llm.server.requests[0].prompt and llm.read("src/t") == b"\xe9\nold\n"


@pytest.mark.parametrize(
    "path",
    [
        "{root}/out/file",
        "../out/file",
        "src/file",
        "src/folder/file",
        "src/folder/new",
        "src/dangling",
        ".git",
    ],
)
def test_nothing_outside_is_read_or_written(llm, path):
    llm.write({A: OLD, "../out/file": "private\n"})
    llm.run["mutable"] = ["**"]
    for name, target in (("file", "out/file"), ("folder", "out"), ("dangling", "out/absent")):
        (llm.tree / "src" / name).symlink_to(llm.root / target)
    path = path.format(root=llm.root)
    assert llm.propose(whole(path, "x"), edit(path, "privat", "x")).outcome == "failed"
    assert not any("private" in str(request.body) for request in llm.server.requests)


def test_the_prompt_changes_as_late_as_it_can(llm):
    llm.write({A: OLD, "src/z": "constant\n"})
    llm.run["past"] = [SimpleNamespace(number=1, verdict="kept", paths=[A])]
    prompts = []
    for brief, reply in (("Goal. One", "No."), ("Goal. Two", GOOD), ("Goal. Three", "No.")):
        llm.assignment["brief"] = brief
        llm.propose(reply)
        prompts.append(llm.server.requests[0].prompt)
    assert prompts[0].replace("Goal. One", "Goal. Two") == prompts[1] and OLD in prompts[0].split("Goal.")[0]
    before_the_keep = prompts[1].split("return 2")[0]
    assert prompts[2].startswith(before_the_keep) and "constant" in before_the_keep


def test_a_file_that_has_outgrown_the_prompt_is_only_named(llm):
    llm.write({A: OLD, "src/big": "x" * (2 * files.CHARACTERS)})
    assert "not one of the files shown" in llm.propose(whole("src/big", "x")).detail
    assert "not to be edited: src/big" in llm.server.requests[0].prompt


def test_a_key_path_lets_a_model_write_its_file(llm):
    llm.write({A: OLD})
    llm.run |= {"mutable": ["src/**", "c.yaml#size"], "off_limits": ["c.yaml#locked"]}
    assert llm.propose(whole("c.yaml", "size: 1")).outcome == "proposed"
    assert llm.read("c.yaml") == b"size: 1\n"
