"""What is left of a file without its layout and comments.

In doubt two files differ: that costs one evaluation, where the opposite mistake refuses a new idea.
"""

import ast
import io
import json
import re
import tokenize
import tomllib
import warnings
from collections.abc import Callable, Iterator
from importlib.util import decode_source

from ruamel.yaml import YAML, events

from autoresearch.util.limits import KIB, NESTING
from autoresearch.util.text import sniff

# Comments that Cython, Pythran, TorchScript and `uv run` act on.
_DIRECTIVE = re.compile(r"#[ \t]*(?:(?:cython|distutils)[ \t]*:|pythran |omp |type:(?![ \t]*ignore)|/// \w)")
# An unfinished string or comment matches to the end, so that no text is scanned twice.
_JSON_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[^ \t\r\n"/,\[\]{}]+|[^ \t\r\n]', re.S
)
_YAML_DIRECTIVE = re.compile(r"^(?:#!|#cloud-config|#@|#[ \t]*@package\b)[^\r\n]*", re.M)
_YAML_TEMPLATE = re.compile(r"""(?<![$"'])\{[{%]""")
# Text under every schema, with quotes or without.
_YAML_WORDS = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null|nan|inf|e[-\d_]+)\Z)[a-z][\w ./-]*", re.I)
_TOML_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


def knows(path: str) -> bool:
    return _suffix(path) in _READERS


def normalized(path: str, content: bytes) -> str | None:
    """A text that is equal for files that differ only in layout and comments. None if it cannot be read."""
    reader, limit = _READERS.get(_suffix(path), (None, 0))
    if reader is None or len(content) > limit:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ascii(reader(content))
    except Exception:  # On odd input, parsers raise more than the errors that they document.
        return None


def _suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


def _python(content: bytes) -> object:
    # Byte for byte, since the kernel takes a carriage return for part of the name.
    shebang = content.partition(b"\n")[0] if content.startswith(b"#!") else b""
    source = decode_source(content)
    try:
        code: object = ast.dump(ast.parse(content))
    except IndentationError:
        raise
    except SyntaxError:  # it may be for a newer Python
        code = list(_python_tokens(source))
    return shebang, list(_python_directives(source)) if _DIRECTIVE.search(source) else [], code


def _tokens(source: str) -> Iterator[tokenize.TokenInfo]:
    return tokenize.generate_tokens(io.StringIO(source).readline)


def _python_directives(source: str) -> Iterator[tuple[int, str]]:
    """The comments that tools act on, each with the number of statements before it."""
    statements, in_metadata = 0, False
    for token in _tokens(source):
        statements += token.type == tokenize.NEWLINE
        if token.type == tokenize.COMMENT and (in_metadata or _DIRECTIVE.match(token.string)):
            yield statements, token.string
            if token.string.startswith("# ///"):
                in_metadata = token.string.rstrip() != "# ///"


def _python_tokens(source: str) -> Iterator[object]:
    lines = source.split("\n")
    opened: list[tuple[int, int]] = []
    last = None
    for token in _tokens(source):
        kind = tokenize.tok_name[token.type]
        if kind == "ERRORTOKEN":
            raise ValueError("not Python")
        if kind.endswith("STRING_START"):
            opened.append(token.start)
        elif kind.endswith("STRING_END"):
            # Spaces count in f"{x = }", so the string is taken as it is written.
            (row, column), (end_row, end_column) = opened.pop(), token.end
            if not opened and row == end_row:
                yield lines[row - 1][column:end_column]
            elif not opened:
                yield lines[row - 1][column:], lines[row : end_row - 1], lines[end_row - 1][:end_column]
        elif kind == "STRING" and not opened:
            prefix = last.string if last and last.end == token.start and last.type == tokenize.NAME else ""
            if re.match(r"r?[ft]r?['\"]", prefix + token.string, re.I):
                # With newer nested quotes this is only a part of the string, and the rest would pass for code.
                ast.parse(token.string if not prefix else f"f{token.string}")
            yield prefix, token.string
        elif kind not in ("COMMENT", "NL") and not opened:
            yield kind if kind in ("INDENT", "DEDENT", "NEWLINE") else (token.string,)
        last = token


def _config(read: Callable[[str], object]) -> Callable[[bytes], object]:
    """Wraps a reader of text. The encoding is part of the result, since many loaders know only one."""

    def reader(content: bytes) -> object:
        mark, encoding = sniff(content)
        return mark, encoding, read(content[len(mark) :].decode(encoding))

    return reader


def _json(text: str) -> object:
    tokens: list[str] = []
    for token in _JSON_TOKEN.findall(text):
        if token.startswith("//") or (token.startswith("/*") and token[2:].endswith("*/")):
            continue
        if token in ("]", "}") and tokens[-1] == "," and tokens[-2] not in ("[", "{"):
            tokens.pop()
        tokens.append(token)
    # Numbers keep their spelling, and objects their order and their repeated keys.
    spelled = str.encode
    return json.loads(" ".join(tokens), object_pairs_hook=tuple, parse_int=spelled, parse_float=spelled)


def _yaml(text: str) -> object:
    """The parser's events, so that no alias is expanded and no tag is run."""
    if _YAML_TEMPLATE.search(text):
        raise ValueError("a template, whose layout and comments may count")
    found: list[object] = [_YAML_DIRECTIVE.findall(text)]
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        if depth > NESTING:
            raise ValueError("nested too deeply")
        typed = isinstance(event, events.ScalarEvent) and not (
            event.style or _YAML_WORDS.fullmatch(event.value)
        )
        parts = [getattr(event, name, None) for name in ("anchor", "tag", "value", "version")]
        found.append((type(event).__name__, typed, *parts))
    return found


def _toml(text: str) -> object:
    if _TOML_DEEP_KEY.search(text):
        raise ValueError("tomllib's time and memory grow with the square of a key's depth")
    # Python drops what is finer than a microsecond, and other loaders do not.
    return tomllib.loads(text, parse_float=str.encode), re.findall(r":\d\d\.\d{7,}", text)


def _ini(text: str) -> object:
    """Drops only what all INI dialects ignore. A comment after a value is often part of the value."""
    found: list[object] = []
    blanks, in_value = 0, False
    for raw in text.split("\n"):
        line = raw.rstrip(" \t\r")
        bare = line.lstrip(" \t")
        if "\r" in line or line.endswith("\\"):
            raise ValueError("dialects disagree on where this line ends")
        if not bare:
            blanks += 1
            continue
        if bare[0] in "#;" and not bare.startswith("#include"):
            continue
        if not (found or re.fullmatch(r"\[.+\]", bare)) or bare.count('"') % 2:
            raise ValueError("another format, or a string that spans lines")
        if bare != line:
            found.append((blanks, bare if in_value else line))
        else:
            key, equals, value = line.partition("=")
            in_value = bool(equals) and not re.search(r'[\[:#;"]', key)
            found.append([key.rstrip(" \t"), value.lstrip(" \t")] if in_value else line)
        blanks = 0
    return found


# With the most bytes that each reads in a few seconds at worst.
_READERS: dict[str, tuple[Callable[[bytes], object], int]] = {
    **dict.fromkeys((".py", ".pyi"), (_python, 512 * KIB)),
    **dict.fromkeys((".json", ".jsonc"), (_config(_json), 1024 * KIB)),
    **dict.fromkeys((".yaml", ".yml"), (_config(_yaml), 64 * KIB)),
    ".toml": (_config(_toml), 256 * KIB),
    **dict.fromkeys((".ini", ".cfg"), (_config(_ini), 256 * KIB)),
}
