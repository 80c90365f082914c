import json
import re
import shutil
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from autoresearch.process.capture import append_to_live_log
from autoresearch.reports.censor import Censor
from tests.harness import SCORE, fingerprint, until, value
from tests.reports.served import Served
from tests.reports.test_report import HOSTILE, rows, saying, scrolls_sideways, written

TOKEN = "ghp_" + "a1B2" * 9
BY_CASE = """v=$(cat src/value); echo '{"score": '$v', "cases": {"same": {"score": 1, "feedback": "<i>so"}, "<i>moved": '$v'}}' > $AUTORESEARCH_RESULT"""


def followers(path):
    """The processes that `tail -f` it."""
    return [
        each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["tail", "-f", str(path)]
    ]


@pytest.mark.slow
def test_who_may_ask_and_for_what(project):
    other = project.search(value(8))["run"]
    project.repo = project.root / "second"
    project.repo.mkdir()
    project.init()
    assert other in project.error("report", "--serve", "--run", other)
    assert "repository" in project.error("report", "--serve", cwd=project.outside)
    assert "--output" in project.error("report", "--serve", "--output", "a.html")
    assert "--serve" in project.error("report", "--port", 8000)
    served = Served(project)
    port, token = served.found["port"], served.token
    assert served.found["run"] is None and "No runs yet" in served.get("")
    assert f"port {port}" in project.error("report", "--serve", "--port", port)
    run = project.search(value(12), value(8))["run"]

    def stored():  # SQLite makes and marks the files beside a database for any reader
        return {
            name: each
            for name, each in fingerprint(project.root).items()
            if not name.endswith(("-shm", "-wal"))
        }

    before, page = stored(), f"/{token}/run?id={run}"
    assert run in served.get("") and other not in served.everything(run, 3)
    for path in (f"run?id={other}", f"compare?first={run}&second={other}", f"attempt?id={other}&number=0"):
        served.get(path, 404)
    for path in (
        f"run?id=../runs/{run}",
        "run?id=",
        "tracker.db",
        *(f"attempt?id={run}&number={n}" for n in (3, -1, "x")),
    ):
        served.get(path, 404)
    served.get("run", 400)

    refused = [
        served.request(path) for path in ("/", f"/{token[:-1]}/", f"/{token}x/", "/%ff/", f"//{token}/")
    ]
    hosts = ("other.invalid", f"other.invalid:{port}", "localhost.other.invalid", f"127.0.0.1.invalid:{port}")
    refused += [served.request(page, Host=host) for host in hosts]
    assert {each.status for each in refused} == {403}
    writes = [served.request(page, method) for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS")]
    assert {each.status for each in writes} == {405}
    assert not any(run in each.text or token in each.text for each in refused + writes)
    tunnelled = served.request(page, Host="localhost:1234")
    assert tunnelled.status == 200 and token not in tunnelled.text
    for each in (tunnelled, refused[0], writes[0]):
        policy = each.headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert (each.headers["Cache-Control"], each.headers["Referrer-Policy"]) == ("no-store", "no-referrer")
        assert "Access-Control-Allow-Origin" not in each.headers

    process = psutil.Process(served.process.pid)
    assert [each.laddr for each in process.net_connections() if each.status == "LISTEN"] == [
        ("127.0.0.1", port)
    ]
    assert token not in str([process.cmdline(), process.environ()]) and stored() == before

    assert not [each for each in process.open_files() if "tracker.db" in each.path or ".lock" in each.path]
    project.call("gc", "--prune")
    project.write({"step3.sh": value(7)}, project.outside)
    assert project.json("resume", "--attempts", 3)["best"]["attempt"] == 3
    assert "gc --prune" in served.get(f"attempt?id={run}&number=1")
    assert "-8\\n+7" in served.get(f"attempt?id={run}&number=3")
    (project.home / "runs" / run / "tracker.db").unlink()
    assert "tracker.db" in served.get(f"run?id={run}", 503) and "unreadable" in served.get("")
    (head := project.home / "runs" / run / "head.json").unlink()
    head.mkdir()  # not even root can read it
    assert "head.json" in served.get("")
    shutil.rmtree(project.home / "runs" / run)
    served.get(f"run?id={run}&since=", 404)
    assert served.stop() == (0, "")
    with socket.create_server(("127.0.0.1", port)):  # it is free again
        pass


@pytest.mark.slow
def test_nothing_secret_or_held_out_is_shown_while_it_is_written(project):
    project.write({"dev": "1", "holdout": "a held-out canary\n" * 5}, project.outside)
    (gate := project.outside / "held").touch()  # a job on held-out data can leave no file
    held = f"cat $AUTORESEARCH_DATA; [ $(cat src/value) = 8 ] && tail -f {gate}; echo score: 7.43271"
    project.judge(
        f"if [ $AUTORESEARCH_SPLIT = dev ]; then echo dev log $SERVICE_KEY; {SCORE}; else {held}; fi",
        splits={"dev": "dev", "holdout": "holdout"},
        env={"SERVICE_KEY": "set-canary"},
    )
    halves = (
        f"printf 'begun\\nwith {TOKEN[:30]}'; {project.gate()}; echo {TOKEN[30:]}; {project.gate('rest')}"
    )
    project.plan(f"{halves}; {value(8)}")
    process = project.start("run")
    project.at_gate()
    served = Served(project)
    run = served.found["run"]

    def shown(expected):
        found = until(lambda: expected in (text := served.everything(run, 2)) and text, expected)
        assert not re.search(r"canary|\.43271|a1B2", found + written(project))

    shown("begun")

    def news(since):
        return json.loads(served.get(f"run?id={run}&since={since}"))

    stamp = until(lambda: news(now := news("")["stamp"]) == {"stamp": now} and now, "a poll without news")
    project.open()
    shown("with [hidden GitHub Token]")
    assert "[hidden GitHub Token]" in news(stamp)["markup"] and "rows" not in news(stamp)
    project.open("rest")
    until(lambda: followers(gate))
    shown("dev log [hidden SERVICE_KEY]")
    assert [row["attempt"] for row in news(stamp)["rows"]] == [1]

    def let_through():
        for each in followers(gate):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        return process.poll() is not None

    until(let_through)
    assert process.wait() == 0 and "43271" in project.call("logs", 1, "--held-out").stdout
    shown("finished")
    assert served.stop(signal.SIGTERM) == (0, "")


def test_a_log_shows_no_part_of_a_secret_wherever_it_is_cut(monkeypatch, tmp_path):
    monkeypatch.setattr("autoresearch.evidence.run_secrets.secret_values", lambda _: {"KEY": "Q1\nQ2 Q3"})
    monkeypatch.setattr("autoresearch.evidence.run_secrets.credential_settings", lambda _: {})
    censor = Censor(None)
    log = f'go\n{TOKEN} é\rpassword = "Q4 Q5"\nQ1\nQ2 Q3\ndone\n'.encode()
    seen = [censor.text(censor.settled(log[:end]), 4000) for end in range(len(log) + 1)]
    assert not re.search("Q|ghp_|\ufffd", "".join(seen)) and seen[-1].endswith("[hidden KEY]\ndone")
    key = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + f"{'Q' * 64}\n" * 100 + "-----END RSA PRIVATE KEY-----\n"
    for after in range(0, 4000, 500):  # as the log grows, the key passes through the cut in its middle
        assert "Q" not in censor.text(
            censor.settled(("x\n" * 9000 + key + "y" * after + "\n").encode()), 4000
        )

    monkeypatch.setattr("autoresearch.util.limits.STDOUT_BYTES", 8000)
    for secret in (f"{TOKEN}\n", key):
        for cut in range(1, min(len(secret), 130), 3):  # the log starts over while the secret is written
            (live := tmp_path / "live").write_text("x\n" * 4000)
            for chunk in (secret[:cut], secret[cut:] + "done\n", "more\n"):
                append_to_live_log(live, chunk.encode())
            shown = censor.text(censor.settled(live.read_bytes()), 4000)
            assert not re.search("Q|B2|x", shown) and shown.endswith("more")
    for _ in range(3):
        append_to_live_log(live, b"x" * 200_000)  # a line without an end does not fill the disk
    assert live.stat().st_size == 200_000


@pytest.mark.slow
def test_in_a_browser_during_a_run(project, browser):
    project.judge(BY_CASE, env={"SERVICE_KEY": "first-canary"})
    project.plan(
        f"{value(8)}; {saying(project, HOSTILE)}",
        f"cat {project.outside}/said0; seq 50; {project.gate()}; echo later; {project.gate('rest')}; {value(5)}",
        "exit 1",
    )
    process = project.start("run")
    project.at_gate()
    served = Served(project)
    first = served.found["run"]
    tab, trouble = browser.new_page(viewport={"width": 360, "height": 700}), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, trouble.append)
    tab.add_init_script("const wait = setTimeout; setTimeout = (call, ms) => wait(call, ms / 10)")
    tab.goto(served.address)
    assert "1 of 3" in tab.inner_text("#now") and "<img src=x" in tab.inner_text("#flight-2 pre")
    project.open()
    log = tab.locator("#flight-2 pre", has_text="later")
    assert log.evaluate("log => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2")

    tab.select_option("[name=kind]", "kept")
    tab.select_option("[name=order]", "last")
    tab.click("#attempt-1 summary")
    tab.locator("#attempt-1 .added").select_text()
    assert tab.locator("#attempt-1 tbody td").all_text_contents() == [
        "<i>moved",
        "8",
        "+2",
        "",
        "same",
        "1",
        "",
        "<i>so",
    ]
    tab.locator("#attempt-1 .diff").evaluate("diff => diff.scrollIntoView()")
    place = tab.locator("#attempt-1 .diff").bounding_box()
    project.open("rest")
    tab.wait_for_selector(".masthead :text('finished')")
    assert process.wait() == 0 and tab.locator("#list .number").all_text_contents() == ["#2", "#1"]
    assert tab.locator("#attempt-1 .diff").bounding_box() == pytest.approx(place, abs=2)
    assert (
        tab.evaluate("getSelection().toString()").strip() == "+8" and tab.input_value("[name=kind]") == "kept"
    )
    assert "#2 · 5" in tab.text_content("#plot") and not tab.locator("#now, img, i").count()
    assert not scrolls_sideways(tab)
    assert rows(written(project))[1]["cases"]["rows"][0] == ["<i>moved", "8", 2, ""]

    tab.get_by_role("link", name="All runs").click()
    second = project.search(value(3), goal=HOSTILE)["run"]
    tab.get_by_role("button", name="Compare").click()  # which appears with the second run
    tab.wait_for_selector("#curves")
    assert tab.locator("#between :is(.removed, .added)").all_text_contents()[-2:] == ["-5\n", "+3\n"]
    assert tab.locator("#settings [data-key='budget.attempts'] td").all_text_contents() == ["3", "1"]
    assert (
        tab.locator("polyline").count() == 2 and not tab.locator("#incomparable, #other-start, img").count()
    )
    assert "mutable" not in tab.inner_text("#settings") and not scrolls_sideways(tab) and not trouble

    project.judge(BY_CASE, env={"SERVICE_KEY": "third-canary"})
    project.commit({"README": "changed"})
    third = project.search(value(2))["run"]
    compared = served.get(f"compare?first={first}&second={third}")
    assert 'id="incomparable"' in compared and "[hidden SERVICE_KEY]" in compared and "canary" not in compared
    assert 'id="other-start"' in compared
    assert second in tab.title() and not tab.is_visible("#gone")
    served.stop()
    assert "server has gone" in tab.locator("#gone:visible").inner_text()


@pytest.mark.slow
def test_the_diff_between_two_runs_has_the_held_out_data_of_neither(project):
    held = "a held-out canary\n" * 5
    project.write({"dev": "1", "holdout": held}, project.outside)
    copying = project.search(f"{value(8)}; cp {project.outside}/holdout src/copy")["run"]
    project.judge(splits={"dev": "dev", "holdout": "holdout"})
    holding = project.search(value(12))["run"]
    served = Served(project)
    for first, second in ((copying, holding), (holding, copying)):
        compared = served.get(f"compare?first={first}&second={second}")
        assert "a copy of held-out data" in compared and "canary" not in compared
