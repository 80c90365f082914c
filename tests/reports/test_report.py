import json
import re
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from autoresearch.commands.common import open_record
from autoresearch.commands.verify import verify_bundle
from autoresearch.reports import attempts, document, markdown, page
from tests.harness import SCORE, value
from tests.meta.lab import HOLDOUT, Lab, becoming, raising
from tests.reports.served import Served

HOSTILE = '</script><img src=x onerror="alert(1)"> <!-- @team [a](http://x.invalid) | ```\n# b \x1b[31m\u202e'


def saying(project, hypothesis):
    """A shell line by which a proposer reports it."""
    name = f"said{len(list(project.outside.glob('said*')))}"
    project.write({name: json.dumps({"hypothesis": hypothesis, "cost": 0.25})}, project.outside)
    return f"cp {project.outside}/{name} $AUTORESEARCH_REPORT"


def written(project, suffix="html"):
    project.call("report", "--output", path := project.outside / f"report.{suffix}")
    return path.read_text()


def rows(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html, re.S)[1])


def made(project, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_HOME", str(project.home))
    with open_record(project.folder.name, print) as record:
        return document.document(record)


def test_where_it_is_written_and_what_it_replaces(project):
    project.search(value(8))
    found = project.json("report")
    path = Path(found["output"])
    assert path.name == f"autoresearch-{found['run']}.html" and path.stat().st_size == found["output_bytes"]
    assert not project.git("status", "--porcelain", "--ignored")
    assert found["head"] == project.json("verify")["head"] and found["head"] in path.read_text()
    assert found["gain"] is None and found["result"].startswith("no proven gain")

    ours = project.outside / "pr.MD"
    before = project.json("report", "--output", ours, "--bundle", project.outside / "run.zip")
    assert before["format"] == "markdown" and verify_bundle(Path(before["bundle"]))["head"] == before["head"]
    assert "may be noise" in ours.read_text() and "Nothing has been approved" in ours.read_text()
    project.call("approve", "--comment", "Looks right")
    project.call("report", "--output", ours)
    assert "Looks right" in ours.read_text() and before["head"] not in ours.read_text()

    ours.write_text(edited := f"My own words.\n{ours.read_text()}")
    (link := project.outside / "link.html").symlink_to(path)
    for taken in (ours, link):
        assert str(taken) in project.error("report", "--output", taken, status=1)
    assert ours.read_text() == edited and link.is_symlink()
    assert ".html or .md" in project.error("report", "--output", "report.pdf")
    assert "no/report.md" in project.error("report", "--output", "no/report.md")
    assert "--allow" in project.error("report", "--allow", "*")


@pytest.mark.slow
def test_no_secret_and_nothing_held_out_is_in_it(project):
    held, token = "a held-out canary\n" * 5, "ghp_" + "a1B2" * 9
    project.write({"dev": "1", "holdout": held, "sealed": "a sealed canary\n"}, project.outside)
    judge = f"""if [ $AUTORESEARCH_SPLIT = dev ]; then echo dev log $SERVICE_KEY; {SCORE}
        else cat $AUTORESEARCH_DATA; echo "score: 7.43271"; fi"""
    splits = {name: name for name in ("dev", "holdout", "sealed")}
    project.judge(judge, splits=splits, env={"SERVICE_KEY": "set-canary"}, pass_env=["LATER"])
    project.search(
        f"{value(8)}; echo {token} later-canary | tee src/notes; {saying(project, f'Try {token}')}",
        f"{value(9)}; for n in 1 2 3 4 5; do echo a held-out canary; done > src/copy",
        f"{value(9)}; printf '\\0 binary' > src/weights; seq 3000; echo {token}; seq 3000",
        goal="Lower it, with --token=goal-canary",
    )
    project.call("unseal", "--baseline")
    assert "43271" in project.call("logs", 1, "--held-out").stdout
    project.env["LATER"] = "later-canary"
    html, text = written(project), written(project, "md")
    assert not re.search(rf"canary|\.43271|a1B2|GIT binary|{project.root}", html + text)
    for head in (html.partition('id="progress"')[0], text.partition("### Progress")[0]):
        assert re.search(r"attempt 1 \(dev_only\).*holdout", head, re.S)
    _, kept, copying, binary = rows(html)
    assert "+[hidden GitHub Token] [hidden LATER]" in kept["change"]["diff"]
    assert "dev log [hidden SERVICE_KEY]" in kept["logs"][1]["text"]
    assert copying["change"] == {"why": "a changed file is a copy of held-out data"}
    assert "Binary files" in binary["change"]["diff"] and "[...]" in binary["logs"][0]["text"]


def test_markdown_keeps_text_as_text_and_fits_a_pull_request(project, monkeypatch):
    project.search(
        f"{value(8)}; {saying(project, HOSTILE)}; cp {project.outside}/said0 'src/<b>'; echo '````' >> 'src/<b>'",
        f"cat {project.outside}/said0; exit 1",
        goal=HOSTILE,
    )
    report = made(project, monkeypatch)
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.render(report))
    inline = [child for each in tokens for child in each.children or ()]
    assert not [each for each in inline if each.type in ("html_inline", "link_open", "image")]
    assert not [
        each for each in (*tokens, *inline) if "@team" in each.content and each.type in ("text", "html_block")
    ]
    assert sum("<!-- @team [a](http://x.invalid)" in each.content for each in inline) >= 3
    assert [each.info for each in tokens if each.type == "fence" and "@team" in each.content] == ["diff"]

    worst = "\N{GRINNING FACE}|" * 2000  # four bytes, and a bar that takes eight to escape
    for name in ("attempts", "lineage"):
        report[name] = [report[name][-1] | {"hypothesis": worst}] * 10_000
    report["reasons"] = [report["reasons"][0] | {"example": worst}] * 60
    report["provenance"] = [(label, worst) for label, _ in report["provenance"]]
    report |= {"promotion": [(1, worst)] * 20, "change": {"diff": worst * 10}}
    text = markdown.render(report)
    assert 20_000 < len(text.encode()) <= markdown.MAX_BYTES and report["run"]["head"] in text


@pytest.mark.slow
def test_a_long_run_is_cut_short_but_lists_the_kept_attempts(project, monkeypatch):
    project.search(value(9), "exit 1", value(8), *(value(20 + n) for n in range(6)))
    monkeypatch.setattr(attempts, "DETAILED", 3)
    monkeypatch.setattr(attempts, "LISTED", 7)
    html = page.render(made(project, monkeypatch))
    assert [row["attempt"] for row in rows(html)] == [0, 1, 2, 3, 7, 8, 9]
    assert [row["attempt"] for row in rows(html) if "more_logs" in row] == [0, 1, 3]
    assert "Only 7 of 10 attempts are listed" in html and "3 attempts have their diffs" in html


@pytest.mark.slow
def test_a_run_that_is_live_then_pruned_then_damaged(project):
    project.plan(
        f"echo talk; {value(12)}", value(8), f"{project.gate()}; {value(7)}", proposer={"sandbox": "off"}
    )
    process = project.start("run")
    project.at_gate()
    html = written(project)
    assert "No proven gain yet" in html and "still going" in html and "No sandbox" in html
    assert [row.get("verdict") for row in rows(html)] == ["baseline", "rejected", "kept", None]
    project.open()
    assert process.wait() == 0

    project.call("gc", "--prune")
    _, rejected, kept, _ = rows(written(project))
    assert "gc --prune" in rejected["change"]["why"] and "gc --prune" in rejected["logs"][0]["text"]
    assert "-10\n+8" in kept["change"]["diff"]

    shutil.rmtree(project.folder / "store.git/objects")
    last = max(n for n, each in enumerate(project.events(), 1) if each["kind"] == "attempt_started")
    project.sql("UPDATE events SET body = body || ' ' WHERE seq = ?", last)
    html = written(project)
    assert "The record is damaged" in html and f"event {last} " in written(project, "md")
    assert len(rows(html)) == 3 and rows(html)[2]["change"] == {"why": "the run's store is damaged"}


def test_a_run_whose_baseline_failed(project):
    project.judge("echo out of cheese; exit 1")
    project.search(value(8), status=1)
    html, text = written(project), written(project, "md")
    assert all("No proven gain" in each and "halted" in each for each in (html, text))
    assert 'id="progress"' not in html and "out of cheese" in rows(html)[0]["logs"][0]["text"]


@pytest.mark.slow
def test_an_outer_run_has_no_output_of_its_evaluator(project):
    Lab(project).task().battery(raising("skill", 1), becoming(raising("skill", 2)))
    project.call("meta", "step")
    assert "holdouts" in project.call("report").stderr
    html = written(project)
    assert "tuned the search itself" in html and str(HOLDOUT)[-5:] not in html + written(project, "md")
    assert "propose.sh" in rows(html)[1]["change"]["diff"]
    assert not any({"detail", "feedback", "metrics"} & row.keys() for row in rows(html))
    assert all(log["stage"] == "proposal" for row in rows(html) for log in row.get("logs", ()))

    served, inner = Served(project), next(project.folder.glob("inner/[!.]*")).name
    run = served.found["run"]
    shown, attempt = served.everything(run, 2), json.loads(served.get(f"attempt?id={run}&number=1"))
    assert str(HOLDOUT)[-5:] not in shown and inner not in shown and "propose.sh" in attempt["change"]["diff"]
    assert not {"detail", "feedback", "metrics", "cases"} & attempt.keys()
    served.get(f"run?id={inner}", 404)
    assert inner in project.error("report", "--serve", "--run", inner)


def opened(browser, path, **options):
    """The page, and a list of all that it does and should not."""
    tab, trouble = browser.new_page(**options), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, trouble.append)
    tab.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    tab.goto(path.as_uri())
    return tab, trouble


def listed(tab):
    return [int(each[1:]) for each in tab.locator("#list .number").all_text_contents()]


def scrolls_sideways(tab):
    return tab.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.mark.slow
def test_in_a_browser(project, browser):
    project.judge(exact=True)
    project.search(
        f"{value(8)}; {saying(project, HOSTILE + 'w' * 300)}; cat {project.outside}/said0 | tee 'src/<b>'",
        "echo out of cheese; exit 1",
        value(900),
        value(5),
        goal=HOSTILE,
        selection={"rule": "greedy", "final_pairs": 2},
    )
    path = Path(project.json("report")["output"])
    tab, trouble = opened(browser, path, viewport={"width": 1100, "height": 800})
    assert tab.inner_text("h1") == "50.0% lower score" and "5 (50.0%) on the exact inputs" in tab.inner_text(
        "#result"
    )
    order = tab.evaluate("[...document.querySelectorAll('section')].map(each => each.id).join(' ')")
    assert order == "result progress lineage attempts failures cost promotion provenance"
    assert "may be noise" in tab.inner_text(".notices")
    assert "$0.25" in tab.inner_text("#cost") and listed(tab) == [0, 1, 2, 3, 4]

    tab.get_by_role("searchbox").press_sequentially("CHEESE")
    assert listed(tab) == [2]
    assert tab.inner_text("#attempt-2 .gist") and "cheese" not in tab.inner_text("#attempt-2 .gist")
    tab.locator("#lineage a[href='#attempt-1']").press("Enter")  # which the search had hidden
    shown = tab.inner_text("#attempt-1 .body")
    assert (
        '</script><img src=x onerror="alert(1)">' in shown
        and "\\u202e" in shown
        and "log of the proposal" in shown.lower()
    )
    assert "-10\n" in tab.locator("#attempt-1 .removed").all_text_contents()
    tab.keyboard.press("Enter")
    assert not tab.is_visible("#attempt-1 .body") and not tab.locator("img").count()
    tab.select_option("[name=order]", label="Best score first")
    assert listed(tab) == [4, 1, 0, 3, 2]
    tab.get_by_role("link", name="proposer_error").click()
    assert listed(tab) == [2]

    tab.locator("#plot").scroll_into_view_if_needed()
    plot, (*_, outlier, _) = tab.locator("#plot").bounding_box(), rows(path.read_text())
    tab.mouse.click(
        plot["x"] + plot["width"] * outlier["x"] / 100, plot["y"] + plot["height"] * outlier["y"] / 100
    )
    assert outlier["y"] < 0 and "+900" in tab.inner_text("#attempt-3 .body")

    def background(**media):
        tab.emulate_media(**media)
        return tab.evaluate("getComputedStyle(document.body).backgroundColor")

    assert background(color_scheme="light") != background(color_scheme="dark")
    assert background(media="print") == "rgb(255, 255, 255)" and not tab.is_visible("#filters")
    tab.emulate_media(media="screen")
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    tab.wait_for_selector("#attempt-4 .body")
    assert not scrolls_sideways(tab) and not trouble

    tab.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert tab.evaluate("typeof ran") == "undefined"  # by the Content-Security-Policy

    still, trouble = opened(browser, path, java_script_enabled=False)
    assert still.is_visible("h1") and still.is_visible("#plot .dots.kept") and not trouble
    assert still.locator(".labels.wide text").all_text_contents() == ["#4 · 5", "baseline · 10", "#1 · 8"]


@pytest.mark.long
def test_ten_thousand_attempts(tmp_path, browser):
    from report_trial import long_run, write

    long_run(tmp_path, 10_000)
    for name, most in (("report.md", 65_536), ("report.html", 6_000_000)):
        write(tmp_path, path := tmp_path / name)
        assert path.stat().st_size < most
    tab, trouble = opened(browser, path, viewport={"width": 360, "height": 700})
    assert tab.inner_text("#count") == "1 to 25 of 10,001" and "To keep this file small" in tab.inner_text(
        "#cut"
    )
    tab.get_by_role("button", name="Next").press("Enter")
    assert listed(tab) == list(range(25, 50))
    tab.get_by_role("searchbox").fill("#7777")
    assert listed(tab) == [7777] and not scrolls_sideways(tab) and not trouble
