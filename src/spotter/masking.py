"""Masks secrets by their place, their label or their look, and leaves ordinary code readable. It is best effort.

Every pattern is ASCII-only, so that a word of another script does not hide the secret that it touches.
"""

import re
from itertools import pairwise

MASK = "[masked]"
SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|secret|token(?!i[sz])|credential|cookie|(?:api|access|private|account)[_ -]?key"
    r"|[_-](?:pass|pwd|key|pat)\b|\bpwd\b)"
)
_FLAGS = re.VERBOSE | re.ASCII

# Known formats, and places that hold secrets. A named group is what stays.
_BY_PLACE = re.compile(
    r"""
      -----BEGIN[A-Z0-9 ]{0,40}(?:PRIVATE|SECRET)[A-Z ]{0,40}-----[\s\S]*?(?:-----END[A-Z0-9 ]*-----|\Z)
    | \beyJ[\w-]{8,2000}\.[\w-]+\.[\w-]*
    | \b(?:[sprw]k|xox[a-z]|gh[pousr]|github_pat|glpat|npm|hf|pypi|whsec)[-_](?=[\w-]{0,40}[\dA-Z])[\w-]{16,}
    | \b(?:AKIA|ASIA|AIza)[\w-]{16,}
    | (?P<url> :\\?/\\?/[^\s:/@]{0,100}: ) [^\s/]{1,200}(?=@)
    | (?P<webhook> ://(?i: hooks?\.[\w.-]{1,100} | [\w./-]{0,200}webhook\w{0,9} | api\.telegram\.org )/ )
      (?=[\w/@:.-]{0,200}\d) [\w/@:.=-]{20,}
    | (?P<header> \b(?i: authorization[\\"'*\]]{0,4}[ \t]{0,9}[:=,][ \t\\"'*`]{0,9}(?:\w{1,20}[ ]+)? | bearer[ ]+ ) )
      (?! [A-Za-z][a-z]*(?![\w.~+/=-]) | [a-z]+\.(?:\s|$) | [\w.]+[(\[] ) [\w.~+/=-]{8,}
    | (?P<account> (?:[ ]-u|--user)[ ]+["']?[\w.@-]{1,100}: ) [^\s"']+
    """,
    _FLAGS,
)
_LABELLED = re.compile(
    rf"""
    (?P<label>(?i:
        (?P<name> (?:{SECRET_NAME}|パスワード|トークン|APIキー|密码|密碼|비밀번호)\w{{0,20}} )
        [\\"'`*\]]{{0,4}} [ \t]{{0,20}}                          # The end of a quoted, bold or indexed name.
        (?: :[ \t]?&?(?:str|string|optional|final|secretstr|bytes)[\w\[\]|. ]{{0,20}}(?==) )?  # Its type.
        (?: => | := | (?:[:：]|=(?!=)|==(?=[ ]*["'])) ) (?:\*\*|__)? [ \t]{{0,20}}
      | (?<=\(["'])\w{{0,40}}?{SECRET_NAME}["'],[ ]?(?=["'])    # A name and its value as two arguments.
      | password[ ]+is:?[ ]+ | パスワードは[ ]?(?=[!-~])
      | --(?:password|token|secret|api-key)[ ]+
    ))
    (?: (?P<quoted> [bru]?(?P<quote>\\{{0,3}}["'`]) (?P<inside>.{{0,500}}?) (?<!\\)(?P=quote) )
      | (?P<bare> [^\s\u3000-\u9fff\uff00-\uffef]{{1,500}} | \S{{1,500}} ) )
    """,
    _FLAGS,
)
_PLACEHOLDER = re.compile(r"\$[A-Z_]+\b|\$[{(]|\{+ ?[\w.]+ ?\}|<[\w -]+>|%s|%\w+%|\[masked\]|[*.]{3}|$", re.ASCII)
_CODE_OR_PROSE = re.compile(
    rf"""
      (?:[A-Za-z_$][A-Za-z_]*(?:\??\.|::|->))+[A-Za-z_]+(?!\w)   # An attribute.
    | [A-Za-z_][\w.]*[(\[] | [(\[{{]+(?:["']|[a-z_]*,?$)         # A call, an index or a collection.
    | (?i: [a-z_$]*{SECRET_NAME}[a-z_]* )[,)]                    # An argument that passes one on.
    | (?: [=>&|?*+-]* | (?i: str|string|bytes|int|number|bool|boolean|any|true|false|none|null|nil|undefined
        | async|await|new|lambda|if|not|an?|the|your|this|optional|required|missing|invalid|wrong|incorrect|expired )
      ) [,;:.)\]}}]*$
    """,
    _FLAGS,
)
_COUNT = re.compile(r"-?[\d_]{1,7}\W*$")
_BASE64 = re.compile(r"(?<![\w/+.-])[A-Za-z0-9+/]{40,}={0,2}", re.ASCII)
_CHUNK = re.compile(r"[A-Za-z0-9_+-]{20,}={0,2}")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")
_PREFIXED_HEX = re.compile(r"(?!sha\d|md5)(?:[A-Za-z]\w{0,15}[_-]|[A-Za-z]{0,4}[g-zA-Z])[0-9a-f]{32,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?(?=[a-z]{0,2}[aeiouy])[a-z]{3,}|[A-Z][aeiouy][a-z]")


def mask_secrets(text: str) -> str:
    text = _BY_PLACE.sub(_mask_by_place, text)
    text = _mask_labelled(text)
    text = _BASE64.sub(_mask_if_base64, text)
    return _CHUNK.sub(_mask_if_random, text)


def _mask_by_place(match: re.Match[str]) -> str:
    kept = match[match.lastgroup] if match.lastgroup else ""
    return kept + MASK


def _mask_labelled(text: str) -> str:
    """A value that is kept may itself hold a label, so the search goes on inside it."""
    parts, position = [], 0
    while match := _LABELLED.search(text, position):
        parts.append(text[position : match.end("label")])
        position = match.end("label")
        if _is_secret_value(match):
            parts.append(MASK)
            position = match.end()
    return "".join(parts) + text[position:]


def _is_secret_value(match: re.Match[str]) -> bool:
    if match["quoted"]:
        return not _PLACEHOLDER.match(match["inside"])
    name, value = (match["name"] or "password").lower(), match["bare"]
    if _PLACEHOLDER.match(value) or value.lower().rstrip(";") == name.lstrip("_-"):
        return False
    if _COUNT.match(value):  # As in `max_tokens=4096`.
        return "token" not in name
    is_shell_variable = match["label"].isupper() and match["label"].endswith("=")
    return is_shell_variable or not _CODE_OR_PROSE.match(value)


def _mask_if_base64(match: re.Match[str]) -> str:
    """It has the letters of a path, but no words."""
    letters = match[0].replace("/", "")
    return MASK if not letters.islower() and _is_random(letters) else match[0]


def _mask_if_random(match: re.Match[str]) -> str:
    """Commit ids, UUIDs and long names are not secrets."""
    chunk = match[0]
    pieces = re.split(r"[_+=-]", _UUID.sub("", chunk))
    if _PREFIXED_HEX.fullmatch(chunk) or any(len(piece) >= 20 and _is_random(piece) for piece in pieces):
        return MASK
    joined = "".join(pieces)
    if len(joined) >= 28 and _switches(joined) > len(joined) / 4 and _is_random(joined):  # Base64 has dashes.
        return MASK
    return chunk


def _is_random(piece: str) -> bool:
    if _HEX.fullmatch(piece):
        return False
    if piece.islower() or piece.isupper():
        digits = sum(character.isdigit() for character in piece)
        return digits >= 2 and (len(piece) >= 32 or _switches(piece) >= 4)
    in_words = sum(map(len, _WORD.findall(piece)))
    return in_words < 0.55 * len(piece) and (_switches(piece) >= len(piece) / 5 or len(piece) >= 32)


def _switches(piece: str) -> int:
    """How often it goes between letters and digits, or from a small letter to a capital."""
    return sum(a.isdigit() != b.isdigit() or (a.islower() and b.isupper()) for a, b in pairwise(piece))
