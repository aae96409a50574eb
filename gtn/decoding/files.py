"""A recogniser's symbols and scores, as users save them."""

import json
import os
import re
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from gtn.errors import GTNError
from gtn.textfile import numbered_lines

_CELL = re.compile(r'[^\s,;"]+')
_FRACTION = re.compile(r"(?<![\w.])(?:-?\d*\.\d+|-\d+)(?![\d.])")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def _kind(path: str | os.PathLike[str]) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def _json(path: str | os.PathLike[str]) -> Any:
    lines = dict(numbered_lines(path))
    try:
        return json.loads("\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1)))
    except json.JSONDecodeError as error:
        raise GTNError(f"{path}:{error.lineno}: this is not JSON: {error.msg}.") from None
    except ValueError:
        raise GTNError(f"{path} holds a number with thousands of digits. Save the file again.") from None
    except RecursionError:
        raise GTNError(f"{path} is nested too deeply to be a list of symbols or scores.") from None


def read_symbols(path: str | os.PathLike[str]) -> list[str] | dict[str, int]:
    """A JSON list, a JSON mapping to classes such as vocab.json, or a text of one symbol a line."""
    if not os.path.isfile(path):
        raise GTNError(f"There is no file {path}. Give the symbols as a list, or as the path of a file.")
    if _kind(path) != ".json":
        return _listed_symbols(path)
    names = _json(path)
    if not isinstance(names, list | dict):
        raise GTNError(f"{path} holds neither a list of symbols nor a mapping from symbols to classes.")
    added = Path(path).with_name("added_tokens.json")
    if isinstance(names, dict) and Path(path).name == "vocab.json" and added.is_file():
        return names | more if isinstance(more := _json(added), dict) else names
    return names


def _listed_symbols(path: str | os.PathLike[str]) -> list[str] | dict[str, int]:
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").rstrip("\n").split("\n")
    except UnicodeError:
        raise GTNError(f"{path} is not UTF-8 text. Save it as plain text in that encoding.") from None
    filled = [line for line in lines if line]
    numbered = [re.fullmatch(r"(.+?)[ \t]+(\d{1,18})\s*", line) for line in filled]
    if all(numbered):
        return {match[1]: int(match[2]) for match in numbered if match}
    return [line.strip() or " " for line in filled]


def read_scores(path: str | os.PathLike[str]) -> Any:
    """The numbers in a .npy or .json file, or in a table with one frame a row."""
    if _kind(path) == ".json":
        if not isinstance(numbers := _json(path), list) or not numbers:
            raise GTNError(f"{path} holds no list of frames. Give each frame as a list of the classes' scores.")
        return numbers
    if _kind(path) in (".csv", ".tsv", ".txt"):
        return _table(path)
    if _kind(path) != ".npy":
        raise GTNError(f"{path} is not a .npy, .json, .csv, .tsv or .txt file. Save the scores as one of those.")
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise GTNError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, EOFError, TypeError, OverflowError, MemoryError, SyntaxError, TokenError) as error:
        raise GTNError(f"{path} is not an array of numbers from numpy.save: {error}.") from None


def _table(path: str | os.PathLike[str]) -> np.ndarray:
    """Any of comma, semicolon, tab and space may divide cells. Lines above the first frame are titles."""
    rows: list[list[float]] = []
    for number, line in numbered_lines(path):
        if line.startswith("# "):
            continue
        if ";" in line or "\t" in line:
            line = _DECIMAL_COMMA.sub(".", line)
        try:
            row = [float(cell) for cell in _CELL.findall(line)]
        except ValueError as error:
            if not rows and 2 * len(_FRACTION.findall(line)) <= len(_CELL.findall(line)):
                continue
            raise GTNError(f"{path}:{number}: {error}. Below the header, give only numbers.") from None
        if not row or (not rows and _CELL.findall(line) == [*map(str, range(max(len(row), 3)))]):
            continue  # An empty row, or the header that pandas gives to unnamed columns.
        if rows and len(row) != len(rows[0]):
            raise GTNError(
                f"{path}:{number}: this row has {len(row)} numbers and the first has {len(rows[0])}. "
                "Give every frame one score for each class."
            )
        rows.append(row)
    if not rows:
        raise GTNError(f"{path} has no row of numbers. Give one frame a row, and one score for each class.")
    return np.array(rows)
