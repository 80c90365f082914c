"""The docs' commands are run, and what the docs name exists."""

import re
import shlex
import subprocess
import sys

import click
import pytest

from autoresearch.cli import cli
from tests.harness import long, value
from tests.pages import ROOT, blocks, paste, sections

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


def evidence(project, block):
    assert "task_failure" in paste(project, block, project.repo)


def unseal(project, block):
    with_splits(project)
    searched(project)
    type_in(project, block)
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


def after_a_run(project, block):
    searched(project)
    type_in(project, block)


def compare(project, block):
    project.judge(exact=True)
    project.plan(value(9))
    on_a_branch(project, "better", {"src/value": "9\n"})
    project.write({"src/value": "8\n"})
    type_in(project, block)


def steering(project, block):
    project.plan(f"{project.gate()}; {value(20)}", budget={"attempts": 1})
    on_a_branch(project, "my-branch", {"src/value": "7\n"})
    project.git("switch", "-q", "main")
    project.open()
    project.call("run")
    project.write({"src/value": "9\n"})
    type_in(project, block)
    assert project.verdicts() == ["not_better", "kept", "kept"]


def manual_run(project, block):
    project.plan(proposer={"kind": "manual"}, budget={"attempts": 5})
    project.write({"src/value": "9\n"})
    type_in(project, block)
    assert project.verdicts() == ["kept"]


def readme(project, block):
    bench = 'print("seconds:", open("src/value").read())\n'
    project.commit({"bench.py": bench, "src/code.py": "", "propose.sh": PROPOSER["command"][-1]})
    answers = "--attempts 1 --proposer 'sh propose.sh'"
    type_in(project, block.replace(" init ", f" init {answers} "))
    assert 'mutable = ["src/**"]' in (project.repo / "autoresearch.toml").read_text()
    assert project.git("show", f"{project.json('status')['promotion'][0]['target']}:src/value") == "9"


def init(project, block):
    project.commit({"train.py": 'print("val_bpb: 1.5")\n'})
    type_in(project, block.replace("uv run", "python"), claude="none")
    assert project.json("evaluator", "list")[0]["metric"] == "val_bpb"


def skill(project, block):
    type_in(project, block)
    assert list(project.repo.rglob("SKILL.md"))


def demo(project, block):
    type_in(project, block)
    assert project.json("status")["held_out"]["sealed"]["attempt"] is not None


def copying_a_task(project, block):
    paste(project, block, ROOT)


# Each is given the section's shell blocks, so one that is added to the docs must be run or set aside here.
RUN_BY = {
    "README.md#on-your-own-repository": readme,
    "docs/evaluator.md#register-it": evaluator,
    "docs/evidence.md#record-evidence": evidence,
    "docs/evidence.md#the-logbook": logbook,
    "docs/examples.md#the-bundled-tasks": copying_a_task,
    "docs/getting-started.md#in-a-script": init,
    "docs/getting-started.md#the-agent-skill": skill,
    "docs/getting-started.md#try-a-demo": demo,
    "docs/objective.md#audit-a-commit": audit,
    "docs/results.md#ablation": after_a_run,
    "docs/results.md#bundles": bundle,
    "docs/results.md#export-measure-and-roll-back": promotion,
    "docs/results.md#reports": after_a_run,
    "docs/runs.md#manual-runs": manual_run,
    "docs/runs.md#steer-and-submit": steering,
    "docs/runs.md#watch-a-run": after_a_run,
    "docs/trust.md#consent": consent,
    "docs/verdict.md#compare-any-two-commits": compare,
    "docs/verdict.md#the-sealed-split": unseal,
}
ELSEWHERE = {
    "docs/examples.md#a-python-library": "tests/test_guides.py",
    "docs/examples.md#a-rust-or-c-program": "tests/test_guides.py",
    "docs/examples.md#a-training-script": "tests/test_guides.py",
    "docs/examples.md#an-agent-harness": "tests/test_worked_example.py",
}
ONLY_PARSED = {
    "docs/examples.md#the-structural-break-challenge": "it needs the challenge's data",
    "docs/getting-started.md#set-up-your-repository": "the tests of `init` answer its questions at a terminal",
    "docs/scaling.md#a-dask-cluster": "its addresses are other machines'",
    "docs/scaling.md#the-outer-loop": "an outer run on the bundled tasks takes an hour",
}


def commands(place):
    """The words of each command of ours in the shell blocks of a page or a section."""
    lines = "".join(blocks(place) + blocks(place, "console")).replace("\\\n", " ").splitlines()
    found = (re.match(r"(?:\$ |.*&& |\s*)autoresearch (.*)", line) for line in lines)
    return [
        shlex.split(re.split(r" (?:<<|\|\|?|&&|>>?) ?", each[1])[0], comments=True) for each in found if each
    ]


@pytest.mark.parametrize(
    "section", [long(each) if run in (demo, copying_a_task) else each for each, run in RUN_BY.items()]
)
def test_the_commands_of_a_section_work(project, section):
    RUN_BY[section](project, *blocks(section))


def test_no_section_with_commands_is_forgotten():
    every = [f"{page}#{anchor}" for page in PAGES for anchor in sections(page)]
    assert {section for section in every if commands(section)} == {*RUN_BY, *ELSEWHERE, *ONLY_PARSED}
    for section, test in ELSEWHERE.items():
        assert section in (ROOT / test).read_text()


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


def links(page):
    """The file and the anchor of each relative link."""
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", (ROOT / page).read_text(), flags=re.S | re.M)
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose):
        name, _, anchor = link.partition("#")
        yield ((ROOT / page).parent / name if name else ROOT / page).resolve(), anchor


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists() and (not anchor or anchor in sections(target)), (target, anchor)


def test_the_readme_is_short_and_every_page_is_within_two_links_of_it():
    assert len((ROOT / "README.md").read_text().splitlines()) <= 80
    linked = {target for target, _ in links("README.md") if target.suffix == ".md"}
    assert len(linked) <= 12
    reached = linked | {target for page in linked for target, _ in links(page)}
    assert [page for page in PAGES[1:] if (ROOT / page).resolve() not in reached] == []


def test_the_generated_reference_is_current():
    command = [sys.executable, ROOT / "scripts/reference.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
