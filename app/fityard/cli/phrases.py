"""Parsing the values of flags that have a syntax: KEY=VALUE, lists of columns, and gates."""

import csv
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import typer

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
BOUND = re.compile(rf"(\w+)\s*(>=|<=)\s*({NUMBER})")
RANGE = re.compile(rf"({NUMBER})\.\.({NUMBER})(?:,(?:(log)|step=({NUMBER})))?")
COMPARISON = re.compile(
    rf"(\w+)\s+no_worse_than\s+(\S+)(?:\s+by\s+({NUMBER}%?))?(?:\s+if_missing\s+(pass|fail))?"
)
BASELINE = "baseline"  # what a gate may always call the file of --baseline


def _refusal(flag: str, message: str) -> typer.BadParameter:
    return typer.BadParameter(message, param_hint=flag)


def pairs(flag: str, given: Iterable[str] | None) -> dict[str, str]:
    """Parse the values of a repeated `flag`, each KEY=VALUE or KEY:VALUE, into a dict."""
    found: dict[str, str] = {}
    for text in given or ():
        if not (match := re.fullmatch(r"([^=:]+)[=:](.*)", text, re.DOTALL)):
            raise _refusal(flag, f"Write {text!r} as KEY=VALUE.")
        if (key := match[1].strip()) in found:
            raise _refusal(flag, f"{key!r} is given twice. Keep one.")
        found[key] = match[2]
    return found


def _value(text: str) -> Any:
    """Read JSON, a number such as .5, or else a word."""
    from pydantic_core import from_json

    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    is_number = re.fullmatch(NUMBER, text) and math.isfinite(float(text))
    return float(text) if is_number else text


def parameters(given: Iterable[str] | None) -> dict[str, Any]:
    """Parse --param into a job's `params`. A dot nests, as in lr_decay.factor=0.5."""
    params: dict[str, Any] = {}
    for key, text in pairs("--param", given).items():
        outer, dot, inner = key.partition(".")
        if outer in params and not (dot and isinstance(params[outer], dict)):
            raise _refusal("--param", f"{outer!r} is given twice. Keep one.")
        if dot:
            params[outer] = params.get(outer, {}) | {inner: _value(text)}
        else:
            params[outer] = _value(text)
    return params


def space(given: Iterable[str] | None) -> dict[str, Any] | None:
    """Parse --space: KEY=LOW..HIGH with `,log` or `,step=S`, or KEY=CHOICE,CHOICE."""
    dimensions: dict[str, Any] = {}
    for key, text in pairs("--space", given).items():
        if match := RANGE.fullmatch(text.replace(" ", "")):
            dimensions[key] = {"low": _value(match[1]), "high": _value(match[2])}
            if match[3]:
                dimensions[key]["log"] = True
            if match[4]:
                dimensions[key]["step"] = _value(match[4])
        elif ".." in text or not text.strip():
            examples = f"{key}=0.01..10,log, {key}=8..64,step=8 or {key}=1,2"
            raise _refusal("--space", f"Write {text!r} as in {examples}.")
        elif isinstance(choices := _value(f"[{text}]"), list):  # JSON, so a choice may be a list
            dimensions[key] = choices
        else:
            dimensions[key] = [_value(word.strip()) for word in text.split(",")]
    return dimensions or None


def columns(given: Iterable[str] | None, flag: str = "--features") -> list[str] | None:
    """Parse a list of columns into names. One with a comma goes in double quotes, as in CSV."""
    names = [name for row in csv.reader(given or (), skipinitialspace=True) for name in row]
    if given and not names:  # an unset variable must not mean every column
        raise _refusal(flag, "It is empty. Name some columns, or leave it out.")
    return names or None


def number_or_word(text: str | None) -> float | str | None:
    """Return a number if the text is one, and otherwise the text."""
    return float(text) if text and re.fullmatch(NUMBER, text) else text


def class_weight(given: list[str] | None) -> str | dict[str, Any] | None:
    """Parse --class-weight: the word `balanced`, or LABEL=WEIGHT for each class."""
    if not given or given == ["balanced"]:
        return "balanced" if given else None
    weights = {}
    for text in given:
        label, _, weight = text.rpartition("=")  # a label may itself hold =, as in <=50K
        if not label or not re.fullmatch(NUMBER, weight):
            raise _refusal("--class-weight", f"Write {text!r} as LABEL=WEIGHT, or give balanced.")
        if label in weights:
            raise _refusal("--class-weight", f"{label!r} is given twice. Keep one.")
        weights[label] = float(weight)
    return weights


def encode(given: Iterable[str] | None) -> dict[str, Any] | None:
    """Parse --encode: COL=PART,PART for a date, COL=ngrams:N,tfidf for a text, or a JSON object."""
    encodings: dict[str, Any] = {}
    for text in given or ():
        if not isinstance(found := _value(text), dict):
            column, _, options = text.rpartition("=")  # a column's name may itself hold =
            if not (column and options):
                example = "when=days,weekday,hour or note=ngrams:2,tfidf"
                raise _refusal("--encode", f"Write {text!r} as in {example}.")
            found = {column: _column_encoding(options)}
        if repeated := sorted(found.keys() & encodings.keys()):
            raise _refusal("--encode", f"{repeated[0]!r} is given twice. Keep one.")
        encodings |= found
    return encodings or None


def _column_encoding(options: str) -> dict[str, Any]:
    """Parse what follows the column. The service refuses the words that it does not know."""
    encoding: dict[str, Any] = {}
    for option in options.split(","):
        name, colon, value = option.strip().partition(":")
        if name in ("tfidf", "ngrams"):
            encoding[name] = _value(value) if colon else True
        else:
            encoding.setdefault("parts", []).append(option.strip())
    return encoding


def gate(given: Iterable[str] | None) -> dict[str, dict[str, Any]] | None:
    """Parse --gate rules, such as `val_accuracy>=0.84`, into a job's `gate`."""
    rules: dict[str, dict[str, Any]] = {}
    for text in given or ():
        rule: dict[str, Any]
        if match := BOUND.fullmatch(text.strip()):
            rule = {"min" if match[2] == ">=" else "max": float(match[3])}
        elif match := COMPARISON.fullmatch(text.strip()):
            by = match[3] if match[3] is None or match[3].endswith("%") else float(match[3])
            rule = {"no_worse_than": match[2], "by": by, "if_missing": match[4]}
        elif re.fullmatch(rf"\w+\s*[<>]\s*{NUMBER}", text.strip()):
            raise _refusal("--gate", f"A bound includes its number. In {text!r}, write >= or <=.")
        else:
            raise _refusal(
                "--gate",
                f"{text!r} is no gate. Write it in quotes, as in 'val_accuracy>=0.84', "
                "'val_mse<=25' or 'val_mse no_worse_than prod by 0.5 if_missing pass'.",
            )
        if rule.keys() & rules.setdefault(match[1], {}).keys():
            raise _refusal("--gate", f"{match[1]} has such a bound already. Keep one.")
        rules[match[1]] |= rule
    return rules or None


def baseline_name(rules: dict[str, dict[str, Any]] | None) -> str:
    """Return the name that stands for the file of --baseline in a gate: its only one, if any."""
    names = {rule["no_worse_than"] for rule in (rules or {}).values() if "no_worse_than" in rule}
    if not names or BASELINE in names:
        return BASELINE
    if len(names) > 1:
        raise _refusal(
            "--baseline",
            f"The gate compares with {' and '.join(sorted(names))}. Write "
            f"'no_worse_than {BASELINE}' where the file is meant.",
        )
    return str(names.pop())
