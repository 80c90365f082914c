import json
import stat
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from autoresearch.config.secrets import Redactor
from tests.harness import SCORE, value


def size(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*"))


def test_an_oversized_candidate_costs_one_attempt_and_is_not_stored(project):
    many = "mkdir src/many; cd src/many; seq 100000 | xargs touch"
    several = "for n in 1 2 3 4 5 6; do truncate -s 99M src/$n; done"
    project.search("truncate -s 10G src/big", many, several, f"truncate -s 10G big.log; {value(1)}")
    assert project.verdicts() == ["too_large", "too_large", "too_large", "kept"]
    assert "src/big takes 10 GiB; the limit is 100 MiB" in project.json("show", 1)["detail"]
    assert size(project.home) < 2**20 and project.count("evaluations") == 2


def test_a_large_tracked_file_may_be_touched(project):
    project.commit({"src/big": bytes(101 << 20)})
    assert project.search(f"touch src/big; {value(1)}")["best"]["attempt"] == 1


def test_endless_output_and_a_huge_result_cost_one_attempt_each(project):
    project.judge(
        f"test -e src/yes && yes; test -e src/huge && truncate -s 10G $AUTORESEARCH_RESULT; {SCORE}"
    )
    project.search("touch src/yes", "touch src/huge", "yes", value(1))
    assert project.verdicts() == ["output_limit", "bad_result", "proposer_error", "kept"]
    assert size(project.home) < 4 * 2**20


def test_the_home_is_private(project):
    project.home.mkdir(mode=0o755)
    project.search(value(1))
    for folder in (project.home, *project.home.iterdir()):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_secrets_reach_no_log_event_brief_or_export(project):
    secrets = {"PASSED": "hunter2", "OPENAI_API_KEY": "sk-0123456789abcdef"}
    project.env |= secrets
    report = 'echo "{\\"score\\": $(cat src/value), \\"feedback\\": \\"$PASSED\\", \\"$PASSED\\": 1, \\"cases\\": {\\"$PASSED\\": 1}}"'
    project.judge(
        f"env; printf hun; sleep 0.05; echo ter2; test -e src/crash && exit 1; {report} > $AUTORESEARCH_RESULT;"
        "mkdir build; test ! -e src/leak || echo $PASSED > build/model",
        pass_env=["PASSED"],
        artifacts=["build/**"],
    )
    project.search(
        f'{value(9)}; env; echo "{{\\"hypothesis\\": \\"$OPENAI_API_KEY\\"}}" > $AUTORESEARCH_REPORT',
        f"{value(1)}; echo $OPENAI_API_KEY > src/key",
        f"{value(1)}; touch src/$PASSED",
        "touch src/crash; touch $PASSED.log",
        f"{value(1)}; touch src/leak",
        "echo $OPENAI_API_KEY >&2; exit 1",
        proposer={"pass_env": ["OPENAI_API_KEY"]},
    )
    assert project.verdicts() == ["kept", "secret", "secret", "crash", "secret", "proposer_error"]
    assert "PASSED=[hidden PASSED]" in project.call("logs", 1).stdout
    branch = project.json("export")["branch"]
    seen = project.git("log", "-p", branch) + project.call("brief").stdout
    seen += "".join(project.call("brief", number).stdout for number in range(2, 7))  # stored deflated
    seen += project.git(
        "--git-dir", project.folder / "store.git", "cat-file", "--batch-all-objects", "--batch"
    )
    seen += "".join(
        path.read_bytes().decode("latin-1") for path in project.folder.rglob("*") if path.is_file()
    )
    assert not [secret for secret in secrets.values() if secret in seen]


def test_a_secret_that_a_message_cuts_short_is_hidden(project):
    project.env["MY_API_KEY"] = "k3y" * 50
    project.judge('echo "score: bad key $MY_API_KEY"', pass_env=["MY_API_KEY"])
    detail = project.search(status=1)["detail"]
    assert "bad key [hidden MY_API_KEY]" in detail and "k3y" not in detail


def test_a_passed_value_that_is_no_secret_does_not_get_in_the_way(project):
    project.env |= {"DEVICE": "cuda", "WHAT": "value"}
    project.judge(
        f"{SCORE}; echo cuda_mb: 5", pass_env=["DEVICE", "WHAT"], constraints={"cuda_mb": {"max": 9}}
    )
    assert project.search(value(1))["best"]["score"] == 1


@given(st.lists(st.sampled_from([b"abab", b"ababc", b"a", b"b", b"c", b"-"]), max_size=12), st.data())
def test_a_secret_is_hidden_however_the_stream_is_cut(pieces, data):
    stream, secrets = b"".join(pieces), {"X": "abab", "Y": "ababc"}
    cuts = sorted(data.draw(st.sets(st.integers(0, len(stream)))) | {0, len(stream)})
    redactor = Redactor(secrets)
    fed = b"".join(redactor.feed(stream[start:end]) for start, end in pairwise(cuts)) + redactor.feed(b"")
    assert fed == Redactor(secrets).hide(stream)


def test_control_characters_never_reach_the_terminal(project):
    evil = "\x1b]0;title\x07\x1b[2J\x9b\x08\x7f\u202e"
    project.write(
        {"evil": evil, "report": json.dumps({"hypothesis": evil, "prediction": evil})}, project.outside
    )
    project.judge(f"cat {project.outside}/evil; echo; {SCORE}")
    spoil = f"cat {project.outside}/evil; cp {project.outside}/report $AUTORESEARCH_REPORT"
    project.plan(
        f'{spoil}; {value(1)}; cp {project.outside}/evil "src/$(cat {project.outside}/evil)"',
        f'{spoil}; touch "$(cat {project.outside}/evil)"',
        f"{spoil}; exit 1",
    )
    for command in (
        "run",
        "history",
        "history --json",
        "show 1",
        "show 2",
        "show 3",
        "diff",
        "logs 1",
        "logs 3 -f",
        "brief",
    ):
        done = project.call(*command.split())
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x9b\x08\x7f\u202e"), command
    assert project.json("show", 1)["hypothesis"] == evil
    assert "\x1b" not in project.git("log", "-1", "--format=%B", project.json("export")["branch"])
