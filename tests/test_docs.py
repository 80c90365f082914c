"""The docs' commands are run, and what the docs name exists."""

import re
import shlex
import shutil

import click
import pytest

from autoresearch.cli import cli
from tests.harness import long, value
from tests.pages import ROOT, blocks, paste

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
# Each attempt takes one off, so every one is kept.
PROPOSER = {"kind": "command", "command": ["sh", "-c", "echo $(( $(cat src/value) - 1 )) > src/value"]}
JUNIT = (
    '<testsuite name="s"><testcase name="t"><failure message="the tool is missing"/></testcase></testsuite>'
)


def type_in(project, block, **instead):
    """Run each line. `instead` has the real values of the block's placeholders."""
    for line in block.splitlines():
        words = [instead.get(word, word) for word in shlex.split(line, comments=True)]
        if words[0] == "autoresearch" and "&&" not in words:
            project.call(*words[1:])
        elif words[0] == "cd" and len(words) == 2:
            project.repo /= words[1]
        else:
            paste(project, line, project.repo)


def searched(project, **keys):
    project.plan(proposer=PROPOSER, budget={"attempts": 2}, selection={"final_pairs": 2}, **keys)
    return project.json("run")


def on_a_branch(project, name, contents):
    project.git("switch", "-qc", name)
    project.commit(contents)


def with_splits(project):
    project.write({name: f"{name}\n" for name in ("dev", "holdout", "sealed")}, project.root / "data")
    project.judge(splits={name: str(project.root / "data" / name) for name in ("dev", "holdout", "sealed")})


def audit(project, block):
    with_splits(project)
    project.plan(value(9))
    on_a_branch(project, "my-branch", {"src/value": "9\n"})
    project.write({"src/new": "untracked\n"})
    type_in(project, block)
    assert len(project.json("audit", "--list")) == 1


def bundle(project, block):
    type_in(project, block, HASH=searched(project)["head"])


def consent(project, block):
    project.trusting = False
    project.plan(value(9))
    type_in(project, block)
    assert project.verdicts() == ["kept"] and "consent" in project.error("run")


def evaluator(project, block):
    table = 'name = "parser-bench"\ncommand = "true"\nmetric = "@wall"\ndirection = "minimize"\n'
    project.write({"parser-bench.toml": table})
    type_in(project, block)
    assert [each["name"] for each in project.json("evaluator", "list")] == ["loss", "parser-bench"]


def evidence(project, block, _hook):
    assert "task_failure" in paste(project, block, project.repo)


def held_out(project, *shown):
    for block in shown:
        for line in block.splitlines():  # they are alternatives, since a split is opened once
            shutil.rmtree(project.home, ignore_errors=True)
            with_splits(project)
            searched(project)
            type_in(project, line)
            assert project.json("status")["held_out"]["sealed"]["attempt"] == 2


def logbook(project, block):
    project.plan(value(9))
    project.write({"results/tonight.xml": JUNIT})
    project.call("logbook", "export", "logbook.yaml")
    type_in(project, block)
    assert "the tool is missing" in (project.repo / "logbook.yaml").read_text()


def promotion(project, block):
    project.judge(exact=True)
    searched(project, policy={"require_approval": True})
    type_in(project, block)
    assert project.json("status")["promotion"][-1]["step"] == "rolled_back"


def after_a_run(project, *shown):
    searched(project)
    type_in(project, "".join(shown))


def statistics(project, block):
    project.judge(exact=True)
    project.plan(value(9))
    on_a_branch(project, "better", {"src/value": "9\n"})
    project.write({"src/value": "8\n"})
    type_in(project, block)


def steering(project, live, manual):
    project.plan(f"{project.gate()}; {value(20)}", budget={"attempts": 1})
    on_a_branch(project, "my-branch", {"src/value": "7\n"})
    project.git("switch", "-q", "main")
    project.open()
    project.call("run")
    project.write({"src/value": "9\n"})
    type_in(project, live)
    assert project.verdicts() == ["not_better", "kept", "kept"]
    project.plan(proposer={"kind": "manual"}, budget={"attempts": 5})
    type_in(project, manual)
    assert project.verdicts() == ["kept"]


def readme(project, _scripts, block):
    bench = 'print("seconds:", open("src/value").read())\n'
    project.commit({"bench.py": bench, "src/code.py": "", "propose.sh": PROPOSER["command"][-1]})
    answers = "--yes --attempts 1 --proposer 'sh propose.sh'"
    type_in(project, block.replace(" init ", f" init {answers} "))
    assert 'mutable = ["src/**"]' in (project.repo / "autoresearch.toml").read_text()
    assert project.git("show", f"{project.json('status')['promotion'][0]['target']}:src/value") == "9"


def init(project, _asking, scripted):
    """The tests of `init` answer its questions at a terminal."""
    project.commit({"train.py": 'print("val_bpb: 1.5")\n'})
    type_in(project, scripted.replace("uv run", "python"), claude="none")
    assert project.json("evaluator", "list")[0]["metric"] == "val_bpb"


def skill(project, block):
    type_in(project, block)
    assert list(project.repo.rglob("SKILL.md"))


def tasks(project, demo, copying):
    type_in(project, demo)
    assert project.json("status")["held_out"]["sealed"]["attempt"] is not None
    paste(project, copying, ROOT)


# Each is given the page's shell blocks, so one that is added to a page must be run or set aside here.
RUN_BY = {
    "README.md": readme,
    "docs/tasks.md": tasks,
    "docs/audit.md": audit,
    "docs/bundle.md": bundle,
    "docs/consent.md": consent,
    "docs/evaluator.md": evaluator,
    "docs/evidence.md": evidence,
    "docs/held-out.md": held_out,
    "docs/init.md": init,
    "docs/skill.md": skill,
    "docs/logbook.md": logbook,
    "docs/promotion.md": promotion,
    "docs/report.md": after_a_run,
    "docs/runs.md": after_a_run,
    "docs/search.md": after_a_run,
    "docs/statistics.md": statistics,
    "docs/steering.md": steering,
}
ELSEWHERE = {
    "docs/guide-compiled.md": "tests/test_guides.py",
    "docs/guide-library.md": "tests/test_guides.py",
    "docs/guide-training.md": "tests/test_guides.py",
    "docs/harness.md": "tests/test_worked_example.py",
}
ONLY_PARSED = {
    "docs/cluster.md": "its addresses are other machines'",
    "docs/meta.md": "an outer run on the bundled tasks takes an hour",
    "docs/structural-break.md": "it needs the challenge's data",
}


def commands(page):
    """The words of each command of ours in the page's shell blocks."""
    lines = "".join(blocks(page) + blocks(page, "console")).replace("\\\n", " ").splitlines()
    found = (re.match(r"(?:\$ |.*&& |\s*)autoresearch (.*)", line) for line in lines)
    return [
        shlex.split(re.split(r" (?:<<|\|\|?|&&|>>?) ?", each[1])[0], comments=True) for each in found if each
    ]


@pytest.mark.parametrize("page", [*sorted(RUN_BY.keys() - {"docs/tasks.md"}), long("docs/tasks.md")])
def test_the_commands_of_a_page_work(project, page):
    RUN_BY[page](project, *blocks(page))


def test_no_page_with_commands_is_forgotten():
    assert {page for page in PAGES if commands(page)} == {*RUN_BY, *ELSEWHERE, *ONLY_PARSED}
    for page, test in ELSEWHERE.items():
        assert page.rpartition("/")[2] in (ROOT / test).read_text()


@pytest.mark.parametrize("page", PAGES)
def test_each_command_and_option_that_a_page_names_exists(page):
    inline = re.findall(r"`autoresearch ([a-z][^`]*)`", (ROOT / page).read_text())
    for words in commands(page) + [each.split() for each in inline]:
        command, rest = cli, list(words)
        while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
            command = command.get_command(click.Context(command), rest.pop(0))
            assert command, words
        known = {
            "--help",
            "--version",
            *(name for each in command.params for name in each.opts + each.secondary_opts),
        }
        own = rest[: rest.index("--")] if "--" in rest else rest
        assert {word.partition("=")[0] for word in own if re.match(r"--?[a-z]", word)} <= known, words


def anchors(path):
    headings = re.findall(r"^#+ (.*)$", path.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", (ROOT / page).read_text(), flags=re.S | re.M)
        for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose):
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page, link))
    assert not broken
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []
