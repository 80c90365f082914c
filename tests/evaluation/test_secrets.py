from tests.harness import SCORE, value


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
