"""Finds the line of each value in a TOML text, which no TOML parser for Python keeps."""

import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

Keys = tuple[str | int, ...]

MAX_DEPTH = 16
MAX_WORD = 1000

# Closing quotes are optional, so that broken text too is read in one pass.
_TOKEN = re.compile(
    r"#[^\n]*"
    r'|"""(?:[^"\\]+|\\.|"(?!""))*(?:"{3,5}|\\?\Z)'
    r"|'''.*?(?:'{3,5}|\Z)"
    r'|"(?:[^"\\\n]+|\\.)*"?'
    r"|'[^'\n]*'?"
    r"|[\[\]{}=,\n]"
    r"""|[^\s\[\]{}=,#"']+""",
    re.DOTALL,
)
_LOOKALIKE = re.compile("[\u00a0\u2000-\u200d\u2018-\u201f\u202f\u3000\uff01-\uff5e]")
_PUNCTUATION = frozenset(("[", "]", "{", "}", "=", ",", "\n", ""))


class TooMuch(Exception):
    """The text would cost a parser more than any real file does."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause)
        self.line = line


def lines_of(text: str) -> dict[Keys, int]:
    """Where each value starts. For a text that is not TOML, the answer means nothing."""
    lines: dict[Keys, int] = {}
    _Scanner(text, MAX_DEPTH, MAX_WORD, lines.setdefault).scan()
    return lines


def check_depth(text: str, most_levels: int) -> None:
    """Raises TooMuch. Call it before tomllib, whose cost is the square of a dotted key's length."""
    _Scanner(text, most_levels, len(text), lambda *_: None).scan()


def locate_fault(error: tomllib.TOMLDecodeError, text: str) -> tuple[int, str, str]:
    """The number of the line, its text, and what is wrong with it."""
    lines = text.rstrip("\n").split("\n")
    cause, _, place = str(error).rpartition(" (at ")
    found = re.match(r"line (\d+)", place)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = lines[number - 1].rstrip("\r")
    if odd := _LOOKALIKE.search(line):
        cause += f"; the line has a {unicodedata.name(odd[0]).lower()}, so type it again"
    elif line.lstrip().startswith("```"):
        cause += "; remove the Markdown fence"
    elif "\r" in line:
        cause += "; the lines end in a bare carriage return, so save the file with line feeds"
    return number, line, cause


class _Scanner:
    def __init__(
        self, text: str, most_levels: int, longest_word: int, found: Callable[[Keys, int], object]
    ) -> None:
        self._most_levels, self._longest_word, self._found = most_levels, longest_word, found
        self._tokens = (found[0] for found in _TOKEN.finditer(text) if found[0][0] != "#")
        self._token = next(self._tokens, "")
        self._line = 1
        self._rows: Counter[Keys] = Counter()

    def scan(self) -> None:
        table: Keys = ()
        while self._token:
            if self._token == "[":
                table = self._header()
            else:
                self._pair(table)

    def _header(self) -> Keys:
        self._take()
        if is_row := self._token == "[":
            self._take()
        keys: Keys = ()
        names = self._names()
        for number, name in enumerate(names, 1):
            keys = self._note((*keys, name))
            if is_row and number == len(names):
                self._rows[keys] += 1
            if keys in self._rows:
                keys = self._note((*keys, self._rows[keys] - 1))
        return keys

    def _pair(self, keys: Keys) -> None:
        """Or the one token that starts no pair."""
        names = self._names()
        for name in names:
            keys = self._note((*keys, name))
        if self._take() == "=" and names:
            self._value(keys)

    def _value(self, keys: Keys) -> None:
        if self._token == "{":
            self._take()
            while self._token not in ("}", ""):
                self._pair(keys)
        elif self._token == "[":
            self._take()
            index = 0
            while self._token not in ("]", ""):
                if self._token in ("\n", ",", "=", "}"):
                    index += self._take() == ","
                else:
                    self._value(self._note((*keys, index)))
        else:
            while self._token not in _PUNCTUATION:
                self._take()
            return
        self._take()

    def _names(self) -> list[str]:
        names: list[str] = []
        while self._token not in _PUNCTUATION:
            word = self._take()
            names += [_unquote(word)] if word[0] in "\"'" else filter(None, word.split("."))
        return names

    def _note(self, keys: Keys) -> Keys:
        if len(keys) > self._most_levels:
            raise TooMuch(f"values are nested more than {self._most_levels} deep", self._line)
        self._found(keys, self._line)
        return keys

    def _take(self) -> str:
        token, self._token = self._token, next(self._tokens, "")
        if len(token) > self._longest_word:
            raise TooMuch(f"a value or name is over {MAX_WORD} characters long", self._line)
        self._line += token.count("\n")
        return token


def _unquote(word: str) -> str:
    if "\\" not in word:
        return word[1:-1]
    with suppress(tomllib.TOMLDecodeError):
        return str(tomllib.loads(f"name = {word}")["name"])
    return word
