"""Recognizes credentials in environment variables and in the text of settings files."""

import re
from collections.abc import Iterator
from functools import lru_cache

_ENDING = (
    r"[a-z0-9]*(?:PASS(?:WORD|WD|PHRASE)|TOKEN|SECRET|(?:API|ACCESS|SECRET|PRIVATE|ACCOUNT)KEY|AUTHIDENT)"
)
# These also start the names of harmless settings, such as AUTH_MODE and PASS_RATE.
_LAST_WORD = r"PASS|SSHPASS|(?<=_)PWD|AUTH|COOKIES?|JWT|BEARER"
_NAME = re.compile(
    rf"(?:^|_)(?:(?:{_ENDING}|KEY|API_KEYS|SECRETS|CREDENTIALS?|CREDS|PAT)(?:_|$)"
    rf"|(?:{_LAST_WORD}|AUTHORIZATION|(?:OTLP|CUSTOM|EXTRA)\w*_HEADERS|WEBHOOK(?:_URL)?|SENTRY_DSN"
    r"|(?<=_)PW|(?!BYPASS|COMPASS|(?:MULTI|ONE|TWO)PASS|(?:MON|HOT|SORT|TURN)KEY)[a-z0-9]+(?:PASS|KEY)"
    r"|BW_SESSION|OP_SESSION_\w+)$)",
    re.I,
)
# These are not secrets, but they lead to a program that holds some.
_KEY_SERVICES = re.compile(r"SSH_AUTH_SOCK|GPG_AGENT_INFO|KRB5CCNAME|DBUS_SESSION_BUS_ADDRESS|\w+_ASKPASS")
_PASSWORD = re.compile(r"(PASS(WORD|WD|PHRASE)?|PWD|SECRET)$", re.I)
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|[01]?", re.I)
_NUMBER = re.compile(r"[\d.]{1,7}")

_LOGIN = re.compile(r"(?<=://)(?:[^\s/:@'\"]*:(?P<password>[^\s/'\"]+)|(?P<token>[\w.~%=+-]{20,}))@")
_IN_TEXT = [
    re.compile(
        rf"(?<![a-z0-9/])(?:{_ENDING}|(?<=\w[_.-])KEY|PAT|{_LAST_WORD})[\"']?(?:[ \t]*[=:][ \t]*|>)"
        r"(?P<quote>[\"'])?(?P<value>(?(quote)[^\"'\n]+|[^\s\"'<;&]+))",
        re.I,
    ),
    re.compile(r"authorization: *\w+ +(?P<value>[\w.+/=~-]+)", re.I),
    re.compile(
        r"(?<![\w/.-])(?P<value>(?:gh[opsur]_|github_pat_|glpat-|xox[abprs]-|sk-|hf_|pypi-|AIza)"
        r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z0-9]{16})[\w-]{20,}|AKIA[A-Z0-9]{16})"
    ),
    re.compile(r"(?<=PRIVATE KEY-----)(?P<value>[\s\S]{1,20000}?)(?=-----END)"),
]
# These forms count only in a file that is known to hold credentials.
_IN_STORES = re.compile(r"\bpassword[ \t]+([^\s=]\S*)|^(?:[^:\s]+:){4}(\S+)$|\A\s*([^\s=]+=*)\s*\Z", re.M)
_REFERENCE = tuple("$`{/~%")  # to a variable, a command or a file


def is_name(name: str) -> bool:
    return bool(_NAME.search(name))


@lru_cache(4096)  # each job asks about the whole environment
def in_variable(name: str, value: str) -> bool:
    """Whether it holds a credential, or leads to one."""
    if _SWITCH.fullmatch(value) or (_NUMBER.fullmatch(value) and not _PASSWORD.search(name)):
        return False
    return is_name(name) or bool(_KEY_SERVICES.fullmatch(name)) or without_any(value) != value


@lru_cache(64)  # and about the same files of settings
def without_any(text: str) -> str:
    """The same settings, with each login taken out of its URL and each secret left empty."""

    def emptied(match: re.Match[str]) -> str:
        start, end = (each - match.start() for each in match.span("value"))
        return match[0][:start] + match[0][end:] if _is_literal(match["value"]) else match[0]

    text = _LOGIN.sub(lambda match: match[0] if match[0].partition(":")[2].startswith("$") else "", text)
    for pattern in _IN_TEXT:
        text = pattern.sub(emptied, text)
    return text


def values(text: str) -> Iterator[str]:
    for match in _LOGIN.finditer(text):
        secret = match["password"] or match["token"]
        if not secret.startswith("$"):
            # A password such as "postgres" is also an ordinary word in code, so hide only the whole login.
            yield match[0] if secret.isalpha() and secret.islower() and len(secret) < 12 else secret
    for pattern in _IN_TEXT:
        for match in pattern.finditer(text):
            if _is_literal(match["value"]):
                yield from match["value"].strip().splitlines()


def values_in_store(text: str) -> Iterator[str]:
    """Also those of .netrc, of .pgpass, and of a file that is one token."""
    yield from values(text)
    yield from (match[match.lastindex or 0] for match in _IN_STORES.finditer(text))


def _is_literal(value: str) -> bool:
    return not (value.startswith(_REFERENCE) or _SWITCH.fullmatch(value) or _NUMBER.fullmatch(value))
