"""Masks secrets by their place, their label or their look, and leaves ordinary code readable. It is best effort.

Every pattern is ASCII-only, so that a word of another script does not hide the secret that it touches.
"""

import re
from itertools import pairwise

MASK = "[masked]"
MIN_PASSWORD_CHARS = 6
MIN_KEY_CHARS = 12
SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|secret|token(?!i[sz])|credential|cookie|(?:api|access|private|account)[_ -]?key"
    r"|[_-](?:pass|pwd|key|pat)\b|\bpwd\b)"
)
_FLAGS = re.VERBOSE | re.ASCII

# Matches known key formats and places that hold secrets. The text in a named group is left unmasked.
_BY_PLACE = re.compile(
    r"""
      -----BEGIN[A-Z0-9 ]{0,40}(?:PRIVATE|SECRET)[A-Z ]{0,40}-----[\s\S]*?(?:-----END[A-Z0-9 ]*-----|\Z)
    | \beyJ[\w-]{8,2000}\.[\w-]+\.[\w-]*
    | \b(?:[sprw]k|xox[a-z]|gh[pousr]|github_pat|gl[a-z]{1,4}t|sq0[a-z]{3}|npm|hf|pypi|whsec)[-_]
      (?=[\w-]{0,40}[\dA-Z])[\w-]{16,}
    | \b(?:ya29|SG|hv[sbr]|amzn\.mws)\.(?=[\w.-]{0,60}\d)[\w.-]{20,}
    | \b(?:glc_|ops_ey)[\w+/=-]{30,}
    | \b(?:AKIA|ASIA|AIza)[\w-]{16,}
    | (?P<url> :\\?/\\?/[^\s:/@]{0,100}: ) [^\s/]{1,200}(?=@)
    | (?P<query> [?&](?:key|sig|signature|auth)= ) [\w%.~+/-]{16,}
    | (?P<webhook> ://(?i: hooks?\.[\w.-]{1,100} | [\w./-]{0,200}webhook\w{0,9} | api\.telegram\.org )/ )
      (?=[\w/@:.-]{0,200}\d) [\w/@:.=-]{20,}
    | (?P<header> \b(?i: auth(?:orization)?[\\"'*\]]{0,4}[ \t]{0,9}[:=,][ \t\\"'*`]{0,9}
      (?:basic|bearer|token|bot)[ ]+ ) ) [\w.~+/=-]{8,}
    | (?P<scheme> \b(?i: authorization[\\"'*\]]{0,4}:[ \\"']{0,4}(?:\w{1,20}[ ])? | "auth":[ ]?" | bearer[ ]+ ) )
      (?! [A-Za-z][a-z]*\.?(?![\w.~+/=-]) | [\w.]+[(\[] ) [\w.~+/=-]{8,}
    | (?P<cookies> \b[Cc]ookie:[ ] ) [\w.-]+=[^\n"']+
    | (?P<flag> \b(?: (?:sshpass|login)[ ](?:[^\n]{0,100}?[ ])?-p | redis-cli[ ](?:[^\n]{0,100}?[ ])?-a )[ ] )
      (?: "[^"\n]{1,200}" | '[^'\n]{1,200}' | [^\s"'`]+ )
    | (?P<account> (?:[ ]-u|--user)[ ]+["']?(?!\d+:\d)[\w.@-]{1,100}: | \bmysql\w*[ ][^\n]{0,100}?-p ) [^\s"']+
    """,
    _FLAGS,
)
_NAME = rf"(?:{SECRET_NAME}|パスワード|トークン|APIキー|密码|密碼|비밀번호)\w{{0,40}}"
# What may stand between a secret's name and its value.
_LINK = r"""
      [\\"'`*\]]{0,4} [ \t]{0,20}                                      # The end of a quoted, bold or indexed name,
      (?: :?[ ]?&?(?:str|string|optional|final|secretstr|bytes)[\w\[\]|. ]{0,20}(?==) )?        # its type,
      (?: => | := | [:：] | =(?!=) ) (?:\*\*|__)? [ \t]{0,20}           # and a sign.
    | ["']?,?\s{1,40}["']?value["']?:[ ]?                              # A list of names and values.
    | >(?=[^<\s]{1,500}</) | [ ]\|[ ](?=\S+[ ]\|)                      # A tag, or a table's cell.
    | [ ]{1,9}(?=["'][^\s"']+["']) | (?:[ ]is:?[ ]+|[ ]|は[ ]?)(?=[!-~]{0,40}\d[!-~]{0,40}[a-z]|[a-z]{3,40}\d)
"""
_LABELLED = re.compile(
    rf"""
    (?P<label>(?i:
        (?P<name>{_NAME}) (?:{_LINK})
      | (?<=\(["'])\w{{0,40}}?{SECRET_NAME}["'],[ ]?(?=["'])           # A name and its value as two arguments.
      | password (?: [ ]is:?[ ]+ | [ ]?==[ ]?(?=["']) )
      | --(?:password|token|secret|api-key)[ ]+
    ))
    (?: (?P<quoted> [bru]?(?P<quote>\"{{3}}|\\{{0,3}}["'`]) (?P<inside>.{{0,500}}?) (?<!\\)(?P=quote) )
      | (?P<bare> [^\s\u3000-\u9fff\uff00-\uffef]{{1,500}} | \S{{1,500}} ) )
    """,
    _FLAGS,
)
_PLACEHOLDER = re.compile(
    r"(?:\$[A-Z_]+|\$[{(].*|\{+ ?[\w.]+ ?\}+|<[\w -]+>|%s|%\w+%|\[masked\]|[*.]{3,})?[\"'`,;)]*", re.ASCII
)
_CODE_OR_PROSE = re.compile(
    rf"""
      [a-z_$][A-Za-z_]* (?:(?:\??\.|::|->)[A-Za-z_]+)+ (?:[(\[].*|[!,;:)\]}}]*)     # An attribute.
    | (?:[a-z_]|[A-Z][a-z])[A-Za-z_.]* [(\[][^!@#%^]*                              # A call or an index.
    | [(\[{{]+(?:["'].*|[a-z_.,()\[\]}}]*)                                       # A collection.
    | (?i: [a-z_$]*{SECRET_NAME}[a-z_]* )[,)].*                                    # An argument that passes one on.
    | (?: [=>&|?*+-]* | (?i: str|string|bytes|int|number|bool|boolean|any|true|false|none|null|nil|undefined
        | async|await|new|lambda|if|not|return|raise|an?|the|your|this|in|stored|optional|required|missing|invalid
        | wrong|incorrect|expired )
      ) [,;:.)\]}}]*
    """,
    _FLAGS,
)
_STANDS_IN = re.compile(
    r"""
      ^[$<{\[%/~] | \s | x{4} | \.{3} | \*{3} | your | example | change.?me | redacted  # A placeholder, path or phrase.
    | ^(?: v?\d+\. | \d+[a-z]{1,3}$ )                                                  # A version or a duration.
    | ^(?:my|db|the|new|test)?[_-]?(?:pass(?:word|wd)?|secret|postgres)$               # The usual stand-ins.
    """,
    _FLAGS | re.IGNORECASE,
)
_CHOSEN_BY_A_PERSON = re.compile(r"pass|pwd|secret|パスワード|密[码碼]|비밀번호", re.IGNORECASE)
_NAMES_SOMETHING_ELSE = re.compile(r"_?(?:file|path|name|id|type|method|encryption|hash\w*|policy|field)$", re.I)
_ATTRIBUTE = re.compile(r"[a-z_]\w*(?:\.[A-Za-z_]\w*)+", re.ASCII)
_IDENTIFIER = re.compile(r"[A-Za-z]+\d{0,5}(?:[_./:-]+(?:[A-Za-z]+\d{0,5}|\d{1,5}))+", re.ASCII)
_RANDOM_BUT_PUBLIC = re.compile(
    r"(?:\b(?:sha-?\d{1,3}|md5|h1)[-:=]|\bssh-\w{1,20} |\breq_|\brequest[ _-]?id\W{1,4})[\w+/=-]+", re.I | re.ASCII
)
"""Matches a checksum, a fingerprint, a public key or a request's id."""
_YAML_LINE = re.compile(r"[ -]{0,40}[\w.-]{1,100}: \S{1,200}\r?$", re.MULTILINE)
_AROUND_A_VALUE = "`'\".,;)"
_NO_SECRET_KEY = re.compile(r"(?:sort|foreign|primary|partition|cache|group|public|id)$", re.IGNORECASE)
_COUNT = re.compile(r"-?[\d_]{1,7}\W*")
_BASE64 = re.compile(r"(?<![\w/+.-])[A-Za-z0-9+/]{40,}={0,2}", re.ASCII)
_TOKEN = re.compile(r"[A-Za-z0-9_+-][A-Za-z0-9_+.$-]{18,}[A-Za-z0-9_+-]={0,2}")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")
_PREFIXED_HEX = re.compile(r"(?!sha\d|md5)(?:[A-Za-z]\w{0,15}[_-]|[A-Za-z]{0,4}[g-zA-Z])[0-9a-f]{32,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?(?=[a-z]{0,2}[aeiouy])[a-z]{3,}|[A-Z][aeiouy][a-z]")


def mask_secrets(text: str) -> str:
    text = _BY_PLACE.sub(_mask_by_place, text)
    text = _mask_labelled(text)
    text = _BASE64.sub(_mask_if_base64, text)
    return _TOKEN.sub(_mask_if_random, text)


def holds_secret(text: str) -> bool:
    """Whether a text very likely holds a secret. Masking errs the other way, and hides the end of "bad token: <"."""
    rest = _RANDOM_BUT_PUBLIC.sub(" ", text)
    if any(_mask_if_base64(match) == MASK for match in _BASE64.finditer(rest)):
        return True
    if any(_mask_if_random(match) == MASK for match in _TOKEN.finditer(rest)):
        return True
    if any(map(_is_likely_by_place, _BY_PLACE.finditer(text))):
        return True
    return any(_is_secret_value(match) and _is_likely_by_label(match) for match in _LABELLED.finditer(text))


def _is_likely_by_place(match: re.Match[str]) -> bool:
    value = match[0].removeprefix(match[match.lastgroup] if match.lastgroup else "").strip(_AROUND_A_VALUE)
    if value.startswith("-----BEGIN"):
        return True
    if len(value) < MIN_PASSWORD_CHARS or _STANDS_IN.search(value):
        return False
    is_a_password = match.lastgroup in ("url", "flag", "account")  # Nothing else stands there, so words count too.
    return is_a_password or _has_letters_and_digits(value)


def _is_likely_by_label(match: re.Match[str]) -> bool:
    """Errors and code also put words after these labels: "Unexpected token: utf8mb4", "private_key: id_rsa"."""
    value = (match["inside"] or match["bare"] or "").strip(_AROUND_A_VALUE)
    name = match["name"] or match["label"]
    if len(value) < MIN_PASSWORD_CHARS or _STANDS_IN.search(value) or _NAMES_SOMETHING_ELSE.search(name):
        return False
    is_variable = name.isupper()
    has_equals_sign = match["label"].endswith("=")
    if match["bare"] and _ATTRIBUTE.fullmatch(value) and not (is_variable and has_equals_sign):
        return False
    if not _CHOSEN_BY_A_PERSON.search(name):
        is_long_enough = has_equals_sign or len(value) >= MIN_KEY_CHARS
        return is_long_enough and _has_letters_and_digits(value) and not _IDENTIFIER.fullmatch(value)
    if _has_letters_and_digits(value):
        return True
    # A password of plain words looks like prose or code, unless it is clearly being set.
    return _is_a_setting(match) and (is_variable or not _IDENTIFIER.fullmatch(value))


def _is_a_setting(match: re.Match[str]) -> bool:
    """Whether a label and its value are written as `name=value`, `name: "value"`, or as a line of YAML."""
    label = match["label"]
    if label.endswith("=") or (match["quoted"] and label.rstrip().endswith(("=", ":"))):
        return True
    start = match.string.rfind("\n", 0, match.start()) + 1
    return bool(_YAML_LINE.match(match.string, start))


def _has_letters_and_digits(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _mask_by_place(match: re.Match[str]) -> str:
    kept = match[match.lastgroup] if match.lastgroup else ""
    return kept + MASK


def _mask_labelled(text: str) -> str:
    """Mask each value that follows a secret's label. A value left unmasked is searched too, for another label."""
    parts = []
    position = 0
    while match := _LABELLED.search(text, position):
        parts.append(text[position : match.end("label")])
        position = match.end("label")
        if _is_secret_value(match):
            parts.append(MASK)
            position = match.end()
    return "".join(parts) + text[position:]


def _is_secret_value(match: re.Match[str]) -> bool:
    name = (match["name"] or "password").lower()
    before = match.string[max(match.start() - 10, 0) : match.start()]
    if name == "_key" and _NO_SECRET_KEY.search(before):
        return False
    if match["quoted"]:
        return not _PLACEHOLDER.fullmatch(match["inside"])
    value = match["bare"]
    if _PLACEHOLDER.fullmatch(value) or value.lower().rstrip(";") == name.lstrip("_-"):
        return False
    if name == "pwd" and value.startswith("/"):  # The shell's working directory.
        return False
    if _COUNT.fullmatch(value):  # As in `max_tokens=4096`.
        return not name.startswith(("tokens", "token_"))
    is_shell_variable = match["label"].isupper() and match["label"].endswith("=")
    return is_shell_variable or not _CODE_OR_PROSE.fullmatch(value)


def _mask_if_base64(match: re.Match[str]) -> str:
    """Mask random base64. A path consists of the same characters, but has words in it."""
    letters = match[0].replace("/", "")
    return MASK if not letters.islower() and _is_random(letters) else match[0]


def _mask_if_random(match: re.Match[str]) -> str:
    """Mask a token if any of its parts is random. Some services join several with dots or dollar signs."""
    return MASK if any(map(_is_random_part, re.split(r"[.$]", match[0]))) else match[0]


def _is_random_part(part: str) -> bool:
    """Whether one part of a token looks like a secret. Commit ids, UUIDs and long names do not."""
    pieces = re.split(r"[_+=-]", _UUID.sub("", part))
    if _PREFIXED_HEX.fullmatch(part) or any(len(piece) >= 20 and _is_random(piece) for piece in pieces):
        return True
    joined = "".join(pieces)  # Base64 has dashes.
    return len(joined) >= 28 and _switches(joined) > len(joined) / 4 and _is_random(joined)


def _is_random(piece: str) -> bool:
    if _HEX.fullmatch(piece):
        return False
    if piece.islower() or piece.isupper():
        digits = sum(character.isdigit() for character in piece)
        return digits >= 2 and (len(piece) >= 32 or _switches(piece) >= 4)
    in_words = sum(map(len, _WORD.findall(piece)))
    return in_words < 0.55 * len(piece) and (_switches(piece) >= len(piece) / 5 or len(piece) >= 32)


def _switches(piece: str) -> int:
    """Count the changes between letters and digits, and from a small letter to a capital."""
    return sum(a.isdigit() != b.isdigit() or (a.islower() and b.isupper()) for a, b in pairwise(piece))
