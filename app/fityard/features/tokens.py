"""Text to tokens: words where a script has spaces, and pairs of characters where it has none."""

import re
import unicodedata
from functools import cache
from itertools import chain, groupby, pairwise
from typing import Any

MAX_TOKEN_LENGTH = 40  # longer ones are hashes and encoded data
# Thai and Lao, Myanmar, Khmer, kana and Han.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
ASCII_WORD = re.compile("[a-z0-9]+")


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the pattern of a word or an unspaced run, and that of a character with its marks.

    Python's \\w lacks the combining marks, and would cut a Hindi word at each vowel.
    """
    marks = ""
    codes = chain(range(0x20000), range(0xE0000, 0xE1000))
    for is_mark, run in groupby(map(chr, codes), lambda c: unicodedata.category(c)[0] == "M"):
        if is_mark:
            signs = list(run)
            marks += f"{signs[0]}-{signs[-1]}"
    letter = rf"[^\W_{UNSPACED}]"
    token = rf"({letter}+(?:[{marks}]+{letter}*)*)|((?:(?=\w)[{UNSPACED}][{marks}]*)+)"
    return re.compile(token), re.compile(f".[{marks}]*")


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def tokens_of(text: str) -> list[str]:
    if text.isascii():
        found = ASCII_WORD.findall(text.lower())
    else:
        token, character = _patterns()
        found = []
        for word, run in token.findall(fold(text)):
            found += [a + b for a, b in pairwise(character.findall(run))] or [word or run]
    return [word for word in found if len(word) <= MAX_TOKEN_LENGTH]


def describe_tokens() -> dict[str, Any]:
    token, character = _patterns()
    return {
        "normalize": "NFKC",
        "casefold": True,
        "pattern": token.pattern,
        "character": character.pattern,
        "ngram": 2,
        "max_length": MAX_TOKEN_LENGTH,
    }
