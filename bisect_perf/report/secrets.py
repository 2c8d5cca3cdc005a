"""Recognising secrets: by the name they go under, by their shape, or by their place in an address."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from bisect_perf.result import REDACTED

_SHAPES = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,}"
    r"|pypi-Ag[\w-]{20,}|[sr]k_live_\w{16,}|sk-(?=[\w-]{0,40}\d)[\w-]{20,}|xox[a-z]-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|(?<!-)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----[\w+/=\s\\:,]*(?:-----END [A-Z ]{0,40}-----)?"
    r"|(?<=Bearer )(?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{8,}"
)
# How most issuers shape theirs: a short mark, and then random letters and digits.
_MARKED = re.compile(r"(?<![\w./+-])[A-Za-z][A-Za-z0-9]{1,11}[_.-][\w.=-]{20,400}+(?![\w/+(])")
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")
# Places where whatever stands is one.
_PLACES = re.compile(
    r"""(?:(?i:authorization)["']?: *["']?(?:[A-Za-z-]{3,20} )?(?=[\w+/.~=-]{8})"""
    r"""|\b(?:curl|https?(?= ))\b(?:[^\n|;]|(?<=\\)\n){0,400}?\s"""
    r"""(?:-[a-zA-Z]{0,3}[uU]|--(?:proxy-)?user|-a|--auth)[ =]?["']?[^\s:/]{0,80}:(?!/)"""
    r"""|\b(?:mysql|mariadb)\w{0,12}\b[^\n|;]{0,400}?\s-p["']?"""
    r"""|\b(?:sshpass|login|mongo(?:sh)?)\b[^\n|;]{0,200}?\s-p ["']?|\bredis-cli\b[^\n|;]{0,200}?\s-a ["']?"""
    r""")(?P<secret>(?![${%<-])[^\s"'\\]{1,2000})"""
)
_LOGIN = re.compile(r"(?P<scheme>\b[a-z]{2,12})://(?P<login>[^\s/\"'<>]{1,2000})@", re.I)
_ADDRESS = re.compile(r"https?://[^\s/\"'<>]{1,2000}(/[^\s\"'<>?#]{1,2000})", re.I)
# A folder with a long run of letters and digits, unless that is a commit's or a file's hash. Or conda's form.
_IN_A_PATH = re.compile(
    r"(?<=/)(?:(?<=/t/)[\w-]{20,}|(?![0-9a-f]{40,64}(?![\w-]))"
    r"(?=[\w-]{0,40}?(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z0-9]{16})[\w-]+)(?=/|$)"
)
_QUERY = re.compile(
    r"([?&][\w-]{0,30}(?:token|password|secret|signature|credential|api_?key|(?<=[?&])sig)=)[^\s&\"'#{}]+",
    re.I,
)
_SETTING = re.compile(
    r"(?<![\w-])(?P<name>[\w-]{3,80}+)(?P<link>[\"']?\]?[ \t]{0,3}(?:=(?!=)|:)[ \t]{0,3}|[ ](?!-))"
    r"(?=(?P<value>\"[^\"\n]{1,2000}\"|'[^'\n]{1,2000}'"
    r"|(?:[^\s\"';]|;(?![\w ]{1,40}=|[\"'\s]|$)){1,2000}))"  # in a connection string, up to the next setting
)
_CERTAIN = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET(?!AR)|CREDENTIAL|(?:API|ACCESS|ACCOUNT|PRIVATE)_?KEY|(?:AUTH|API|ACCESS)_?TOKEN"
    r"|^PWD$"
)
_LIKELY = re.compile(r"TOKEN(?![A-Z])|(?:^|_)(?:KEY|AUTH|PAT|COOKIE|DSN|PASS|PW|WEBHOOK)(?:_URL)?$|_PWD$")
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|ID|IDS|COUNT|SIZE|LENGTH|LEN|LIMIT|NAME|TYPE|PROVIDER|STORE)$"
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-][\w+/=.~-]{15,}")
_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}")
_SWITCH = re.compile(r"[\d.]{1,9}|true|false|yes|no|on|off|none|null|", re.I)


def looks_secret(name: str, value: str) -> bool:
    """For an environment variable. MAX_TOKENS=128 and TOKENIZERS_PARALLELISM=false are settings."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).upper()
    is_a_folder = name == "PWD" and value.startswith(("/", "~", "."))
    if _ABOUT_A_SECRET.search(name) or REDACTED in value or is_a_folder:
        return False
    if _CERTAIN.search(name):
        return not _SWITCH.fullmatch(value) or (value.isdigit() and len(value) > 3)
    if re.search(r"(?:^|_)(?:KEYS?|TOKENS|AUTH|SESSION)(?:_|$)", name) and _RANDOM.fullmatch(value):
        return True
    if not _LIKELY.search(name) or _SWITCH.fullmatch(value):
        return False
    return len(value) >= 12 or not value.isalpha() or not name.endswith("KEY")  # not SORT_KEY=name


def is_secret_literal(name: str, value: str) -> bool:
    """For a string in code. `token = "word"` is a parser's business."""
    is_likely = bool(_RANDOM.fullmatch(value)) or (name.isupper() and bool(_MIXED.fullmatch(value)))
    is_certain = bool(_CERTAIN.search(name.upper().replace("-", "_")))
    return looks_secret(name, value) and (is_certain or (is_likely and name.lower() != "key"))


def _is_secret_setting(match: re.Match[str], *, code: bool) -> bool:
    name, link, written = match.group("name", "link", "value")
    value = written.strip("\"'")
    if link == " " and not name.startswith("--"):
        return False
    if (code and written == value and not link.endswith("=")) or not looks_secret(name, value):
        return False
    random = _RANDOM.fullmatch(value) is not None
    certain = _CERTAIN.search(name.upper().replace("-", "_")) is not None
    if code:  # `token = "word"` is a parser's business, and `password = ask()` holds none
        return written != value and (certain or (random and name.lower() != "key"))
    if link == "=" or link == " ":  # as a shell takes it
        is_option = name.startswith("--") and bool(_MIXED.fullmatch(value))
        return (certain or random or name.isupper() or is_option) and not value.startswith("$")
    return random or (certain and (written != value or not value.isalpha()))


def values_in(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        if looks_secret(name, value):
            # As a shell, an address and a traceback would spell it.
            yield from (value, value.replace("'", "'\"'\"'"), quote(value, safe=""), repr(value)[1:-1])
            yield from value.splitlines()
        yield from _passwords(value)


def values_on(command_line: str) -> Iterator[str]:
    yield from _passwords(command_line)
    for match in _SETTING.finditer(command_line):
        if _is_secret_setting(match, code=False):
            yield match["value"].strip("\"'").rstrip("=")


def _passwords(text: str) -> Iterator[str]:
    yield from (match["secret"] for match in _PLACES.finditer(text))
    for match in _LOGIN.finditer(text):
        user, _, password = match["login"].partition(":")
        secret = password or user * (len(user) >= 12)
        yield from (secret, unquote(secret)) if secret[:1] not in "{%$" or "%2" in secret else ()
    yield from (token for address in _ADDRESS.findall(text) for token in _IN_A_PATH.findall(address))


def _has_a_random_part(word: str) -> bool:
    """In both letter cases, unlike a hash. A name in camel case changes less often."""
    for part in re.findall(r"[A-Za-z0-9]{16,}", word):
        is_mixed = all(re.search(kind, part) for kind in ("[a-z]", "[A-Z]", r"\d"))
        if is_mixed and len(_CHANGE_OF_KIND.findall(part)) >= 0.3 * len(part):
            return True
    return False


def without_login(address: str) -> str:
    """An address that others can use as it stands."""
    return _LOGIN.sub(lambda match: match[0] if match["login"] == "git" else f"{match['scheme']}://", address)


def redact(text: str, *, code: bool = False) -> str:
    """In `code`, only literals go, so that it still runs."""

    def login(match: re.Match[str]) -> str:
        user, _, password = match["login"].partition(":")
        if code:
            filled_in_later = not password or password[0] in "{%$"
            return match[0] if filled_in_later else f"{match['scheme']}://{user}:{REDACTED}@"
        return match[0] if match["login"] == "git" else f"{match['scheme']}://{REDACTED}@"

    text = _MARKED.sub(lambda match: REDACTED if _has_a_random_part(match[0]) else match[0], text)
    if not code:  # there, its literals are known values
        text = _PLACES.sub(lambda match: match[0].removesuffix(match["secret"]) + REDACTED, text)
    text = _QUERY.sub(rf"\1{REDACTED}", _LOGIN.sub(login, _SHAPES.sub(REDACTED, text)))
    text = _ADDRESS.sub(
        lambda match: match[0].removesuffix(match[1]) + _IN_A_PATH.sub(REDACTED, match[1]), text
    )
    parts, done = [], 0
    for match in _SETTING.finditer(text):
        start, end = match.span("value")
        if start >= done and _is_secret_setting(match, code=code):
            mark = text[start] if text[start] in "\"'" else ""
            parts += [text[done:start], mark, REDACTED, mark]
            done = end
    return "".join([*parts, text[done:]])
