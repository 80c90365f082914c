"""Run the shell blocks of a page of the docs, as a reader who pastes them would."""

import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def sections(page):
    """The text under each heading, up to the next heading of any level, by the heading's anchor."""
    found, anchor, in_code = {}, "", False
    for line in (ROOT / page).read_text("utf-8").splitlines(keepends=True):
        in_code ^= line.startswith("```")
        if not in_code and (heading := re.match(r"#+ (.*)", line)):
            anchor = re.sub(r"[^\w\- ]", "", heading[1].lower()).replace(" ", "-")
        found[anchor] = found.get(anchor, "") + line
    return found


def blocks(place, language="sh"):
    """The code blocks of a page, or of the section `page#anchor`."""
    page, _, anchor = str(place).partition("#")
    text = sections(page)[anchor] if anchor else (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.S | re.M)


def paste(project, script, cwd):
    """Every command must succeed, and one that ends in `# prints: TEXT` must print that."""

    def checked(match):
        return (
            f'said=$({{ {match[1]}; }} 2>&1); echo "$said"; grep -qF -- {shlex.quote(match[2])} <<< "$said"'
        )

    script = re.sub(r"^(\S.*?) +# prints: (.*)$", checked, script, flags=re.M)
    done = subprocess.run(
        ["bash", "-eux", "-o", "pipefail", "-c", script],
        cwd=cwd,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Traceback" not in done.stdout + done.stderr, done.stderr[-3000:]
    return done.stdout
