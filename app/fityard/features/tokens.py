"""Text to tokens: words where a script has spaces, and pairs of characters where it has none."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby, pairwise
from typing import Any, Self

MAX_TOKEN_LENGTH = 40  # longer ones are hashes and encoded data
# Thai and Lao, Myanmar, Khmer, kana and Han.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
# Characters that show nothing and stand within words: the soft hyphen, joiners, marks of direction
# and variation selectors. The zero-width space is not among them, since it separates words.
INVISIBLE = (
    "[\u00ad\u034f\u061c\u180b-\u180f\u200c-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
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
    """Return text in the form in which tokens are compared: NFKC, and without letter case."""
    return unicodedata.normalize("NFKC", text).casefold()


@dataclass(frozen=True)
class Tokenizer:
    """The rules by which a model cuts text. They are the export's `encoding.tokens`."""

    ignore: str | None = None  # a pattern of characters to delete first; 0.2.0 had none

    def __call__(self, text: str) -> list[str]:
        """Return the folded tokens of `text`, in order and with repeats."""
        if text.isascii():
            found = ASCII_WORD.findall(text.lower())
        else:
            token, character = _patterns()
            found = []
            for word, run in token.findall(self.fold(text)):
                if bigrams := [a + b for a, b in pairwise(character.findall(run))]:
                    found += bigrams
                else:  # a word of a spaced script, or a single character of another
                    found.append(word or run)
        return [word for word in found if len(word) <= MAX_TOKEN_LENGTH]

    def fold(self, text: str) -> str:
        """Delete the ignored characters, and fold the rest."""
        return fold(re.sub(self.ignore, "", text) if self.ignore else text)

    def describe(self) -> dict[str, Any]:
        """Return the rules as JSON, from which another program can make the same tokens."""
        token, character = _patterns()
        rules = {
            "normalize": "NFKC",
            "casefold": True,
            "pattern": token.pattern,
            "character": character.pattern,
            "ngram": 2,
            "max_length": MAX_TOKEN_LENGTH,
        }
        return rules | ({"ignore": self.ignore} if self.ignore else {})

    @classmethod
    def of(cls, encoding: Mapping[str, Any]) -> Self:
        """Return the tokenizer of a stored model's `encoding`."""
        return cls(encoding.get("tokens", {}).get("ignore"))


tokens_of = Tokenizer(INVISIBLE)
_for_fitting = ContextVar("tokenizer", default=tokens_of)


def fitting_tokenizer() -> Tokenizer:
    """Return the tokenizer that a new encoder takes."""
    return _for_fitting.get()


@contextmanager
def fitting_with(tokenizer: Tokenizer) -> Iterator[None]:
    """Fit encoders with the tokenizer of a snapshot, whose weights stand for its words.

    This is no argument, since the way to an encoder leads through each algorithm's own `prepare`.
    """
    before = _for_fitting.set(tokenizer)
    try:
        yield
    finally:
        _for_fitting.reset(before)
