"""Keeps tokens and passwords out of an evaluation's files, which CI jobs upload."""

import base64
import json
import re
import urllib.parse
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

MASK = "***"
# How a secret's name ends, as in HF_TOKEN, --desk-password and apiKey.
_NAME = (
    r"(?:token|passw(?:or)?d|passphrase|secret|credentials?|(?:api|access|secret|private)[-_]?key"
    r"|(?<=[-_])(?:pass|pwd?|auth)|sshpass)"
)
_SECRET_NAME = re.compile(rf".*{_NAME}", re.IGNORECASE)
_LOGIN = re.compile(r"-u|--user|.*[-_]login", re.IGNORECASE)  # USER:PASSWORD, as for the server and for curl
_VALUE = r"""(?P<secret>(?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')|[^\s"'&]+)"""
_MARKED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"://[^\s/:@]{0,200}:(?P<secret>[^\s/]{1,500})@",
        r"://(?P<secret>[\w-]{20,500})@",  # a token in a user's place, as Git hosts take it
        rf"""(?:\bbearer|authorization["']?: *["']?(?:basic|token)|API token) +{_VALUE}""",
        rf"""(?:{_NAME}|[?&](?:key|sig|[\w-]{{0,20}}signature))["']? ?[=:] ?["']?{_VALUE}""",
        rf"""(?<![\w-])--[\w-]{{0,40}}{_NAME}(?:["'],)? +["']?(?!-){_VALUE}""",
        rf"""(?<![\w-])(?:--[\w-]{{0,40}}login|--user|-u)(?:["'],)?[ =]+["']?[^\s:"']{{0,200}}:{_VALUE}""",
    )
]
# The values of a switch such as USE_TOKEN=1, which must not hide every 1 in a log.
_SWITCHES = {"", "0", "1", "true", "false", "yes", "no", "on", "off", "none", MASK}
_SHORT = 4  # characters, below which a secret is hidden only where it stands as a word


class Secrets:
    """Hides whatever a text marks as a secret, and each value that a command line or the environment marks as one."""

    def __init__(self, commands: Iterable[Sequence[str]], environment: Mapping[str, str]) -> None:
        variables = [f"{name}={value}" for name, value in environment.items()]
        found = {value.strip() for words in (*commands, variables) for value in _values(words)}
        forms = {form for value in found if value.lower() not in _SWITCHES for form in _forms(value)}
        patterns = (
            re.escape(form) if len(form) >= _SHORT else rf"(?<!\w){re.escape(form)}(?!\w)"
            for form in sorted(forms, key=len, reverse=True)
        )
        self._known = re.compile("|".join(patterns) or "(?!)")

    def hide(self, text: str) -> str:
        text = self._known.sub(MASK, text)
        for pattern in _MARKED:
            text = pattern.sub(_masked, text)
        return text

    def hide_words(self, words: Sequence[str]) -> list[str]:
        """Hides the secrets of a command line, where a flag can mark the next word as one."""
        pairs = ((word, _marked_by(flag, word)) for flag, word in pairwise(["", *words]))
        return [self.hide(word.removesuffix(secret) + MASK if secret else word) for word, secret in pairs]


def _masked(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _marked_by(flag: str, word: str) -> str:
    """The secret in the word after a flag, if any."""
    return _named(flag, word) if flag.startswith("-") and "=" not in flag and not word.startswith("--") else ""


def _named(name: str, value: str) -> str:
    if _LOGIN.fullmatch(name):
        return value.partition(":")[2]
    return value if _SECRET_NAME.fullmatch(name) and not name.startswith("--no-") else ""


def _values(words: Sequence[str]) -> Iterator[str]:
    """The secrets in words such as `--token X`, `--token=X`, `TOKEN=X` and `https://me:X@host`."""
    for flag, word in pairwise(["", *words]):
        name, _, value = word.partition("=")
        for whole, secret in ((word, _marked_by(flag, word)), (value, _named(name, value))):
            yield secret
            if secret and secret != whole:  # a login, as HTTP's Basic scheme sends it
                yield base64.b64encode(whole.encode(errors="replace")).decode()
        for match in (match for pattern in _MARKED for match in pattern.finditer(word)):
            yield from (match["secret"], urllib.parse.unquote(match["secret"]))


def _forms(value: str) -> set[str]:
    """The forms in which a program may print a value: plain, in a URL, in JSON or by `repr`, and line by line."""
    quoted = (quote(value, safe="", errors="replace") for quote in (urllib.parse.quote, urllib.parse.quote_plus))
    lines = (line for line in value.splitlines() if len(line) >= _SHORT)
    return {value, *quoted, json.dumps(value)[1:-1], repr(value)[1:-1], *lines}
