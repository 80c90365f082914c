"""Stands in for `claude` or `codex`, and renews its login as the real one does.

Both renew five minutes early, and read the file again first. Only Claude Code takes a lock, and only it empties
the login after a refusal. BEFORE and AFTER are shell lines that run around its request to the model.
"""

import base64
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

CLAUDE = sys.argv[1] == "claude"
if CLAUDE:
    FILE = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", ".credentials.json")
    ENTRY, ACCESS, REFRESH = "claudeAiOauth", "accessToken", "refreshToken"
else:
    FILE = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "auth.json")
    ENTRY, ACCESS, REFRESH = "tokens", "access_token", "refresh_token"
LOCK = FILE.with_name(".oauth_refresh.lock")


def post(path, body, token=""):
    headers = {"authorization": f"Bearer {token}"}
    request = urllib.request.Request(os.environ["MOCK"] + path, json.dumps(body).encode(), headers)
    with suppress(urllib.error.HTTPError):
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
    return None


def load():
    return json.loads(FILE.read_text())[ENTRY]


def expiry(access):
    return json.loads(base64.urlsafe_b64decode(access.split(".")[1] + "=="))["exp"]


def due(grant):
    return grant[REFRESH] and expiry(grant[ACCESS]) < time.time() + 300


def renew():
    while CLAUDE:
        with suppress(FileExistsError):
            LOCK.mkdir()
            break
        time.sleep(0.05)
    if due(grant := load()):
        answer = post("/token", {"refresh_token": grant[REFRESH]})
        if answer or CLAUDE:
            access, refresh = (answer["access_token"], answer["refresh_token"]) if answer else ("", "")
            grant |= {ACCESS: access, REFRESH: refresh}
            grant |= {"expiresAt": access and expiry(access) * 1000} if CLAUDE else {}
            FILE.with_suffix(".new").write_text(json.dumps({ENTRY: grant}))
            FILE.with_suffix(".new").replace(FILE)
    if CLAUDE:
        LOCK.rmdir()


def main():
    subprocess.run(os.environ.get("BEFORE", ""), shell=True)
    if due(load()):
        renew()
    access = load()[ACCESS]
    if not (access and post("/v1/messages", {}, access)):
        failure = {"type": "result", "is_error": True, "result": "401"}
        print(json.dumps(failure if CLAUDE else {"type": "error", "message": "401"}))
        sys.exit(1)
    subprocess.run(os.environ.get("AFTER", ""), shell=True)
    words = "Verdict: pass"
    print(json.dumps({"type": "result", "result": words, "item": {"type": "agent_message", "text": words}}))


main()
