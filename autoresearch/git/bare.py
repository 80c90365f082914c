"""The files that make a folder a bare repository. No template or setting of the user's gets in."""

import os
from pathlib import Path

FOLDERS = ("info", "objects", "objects/pack", "refs", "refs/heads")
FILES = {
    "HEAD": b"ref: refs/heads/main\n",
    "info/attributes": b"* -text -eol -ident -filter -working-tree-encoding\n",
    "config": f"""\
[core]
\trepositoryformatversion = 0
\tbare = true
\tfilemode = true
\tsymlinks = true
\tautocrlf = false
\tprotectNTFS = false
\texcludesFile = {os.devnull}
\tattributesFile = {os.devnull}
""".encode(),
}


def create_bare(path: Path) -> None:
    for folder in FOLDERS:
        (path / folder).mkdir(parents=True)
    for name, content in FILES.items():
        (path / name).write_bytes(content)
