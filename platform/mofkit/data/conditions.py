"""The condition of `--where`. It is parsed and applied to columns, and never run as code."""

import ast
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError, unknown_name

MAX_WORDS = 200
_EXAMPLE = "as in \"band_gap > 2 and in_domain\" or \"net in ('pcu', 'dia')\""
_SIGNS = {sign: sign for sign in ("<=", ">=", "==", "!=", "<", ">", *"+-*/(),[]", "and", "or", "not", "in")}
_SIGNS |= {"=": "==", "≤": "<=", "≥": ">=", "−": "-", "&": "and", "&&": "and", "|": "or", "||": "or"}
_SIGNS |= {"~": "not", "!": "not"}
_COMPARISONS = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}

Values: TypeAlias = pa.ChunkedArray | pa.Scalar


class Condition:
    def __init__(self, text: str, known: Iterable[str]) -> None:
        """`known` are the columns that it may name."""
        self.text, self.known = text, list(known)
        self.columns: list[str] = []
        """Those that it names."""
        self.words: list[tuple[str, Any]] = []
        """Each column and constant: as it was typed, and its value, which is None for a column."""
        # Names such as CO2_0.15 are not Python's, so its parser sees only signs and stand-ins.
        source = [self._stand_in(match) for match in self._pattern().finditer(text)]
        if len(source) > MAX_WORDS:
            raise InputError(f"--where may have at most {MAX_WORDS} words and signs")
        try:
            self.tree = ast.parse(" ".join(source), mode="eval").body
        except SyntaxError:
            raise self._malformed() from None
        if not self.columns:
            raise InputError(f"--where {text!r} names no column; write it {_EXAMPLE}")

    def __call__(self, table: pa.Table) -> pa.ChunkedArray:
        """Null where a blank leaves it open. A table without rows shows every fault of the condition."""
        result = self._flags(self.tree, table)
        if isinstance(result, pa.Scalar):
            raise self._malformed()
        return result

    def _pattern(self) -> re.Pattern[str]:
        names = [name for name in self.known if name.strip()]
        longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        return re.compile(
            r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?(?![\w.]))"
            r"|(?P<text>'[^']*'|\"[^\"]*\"|‘[^’]*’|“[^”]*”)|`(?P<quoted>[^`]*)`"
            rf"|(?:{longest_first})(?![\w.])|[\w.]+|[<>=!]=|&&|\|\||\S",
            re.IGNORECASE,
        )

    def _stand_in(self, match: re.Match[str]) -> str:
        word, value = match[0], None
        if sign := _SIGNS.get(word.lower()):
            return sign
        if match["number"]:
            value = pa.scalar(float(word))
        elif match["text"]:
            value = pa.scalar(word[1:-1].encode(errors="replace").decode())
        elif word.lower() in ("true", "false"):
            value = pa.scalar(word.lower() == "true")
        else:
            word = self._column(match["quoted"] or word)
        self.words.append((word, value))
        return f"word_{len(self.words) - 1}"

    def _column(self, word: str) -> str:
        alike = [name for name in self.known if name.casefold() == word.casefold()]
        if not alike and not re.search(r"\w", word):
            raise self._malformed()
        if word not in alike and len(alike) != 1:
            quotes = ". Text goes in quotes" if re.search(rf"[=(,]\s*{re.escape(word)}", self.text) else ""
            raise InputError(
                f"--where: {unknown_name('column', word, self.known)}{quotes}".replace("?.", "?")
            )
        if (name := word if word in alike else alike[0]) not in self.columns:
            self.columns.append(name)
        return name

    def _values(self, node: ast.expr, table: pa.Table) -> Values:
        match node:
            case ast.Name():
                word, value = self._word(node)
                return table[word] if value is None else value
            case ast.BoolOp(sign, parts):
                both = pc.and_kleene if isinstance(sign, ast.And) else pc.or_kleene
                return reduce(both, (self._flags(part, table) for part in parts))
            case ast.UnaryOp(ast.Not(), part):
                return pc.invert(self._flags(part, table))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, part):
                return pc.multiply(self._numbers(part, table), -1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                sides = [self._numbers(left, table), self._numbers(right, table)]
                return pc.call_function(_ARITHMETIC[type(sign)], sides)
            case ast.Compare(left, signs, rights):
                steps = zip([left, *rights], signs, rights, strict=False)
                return reduce(pc.and_kleene, (self._compared(*step, table) for step in steps))
        raise self._malformed()

    def _compared(self, left: ast.expr, sign: ast.cmpop, right: ast.expr, table: pa.Table) -> Values:
        if isinstance(sign, ast.In | ast.NotIn):
            choices = right.elts if isinstance(right, ast.Tuple | ast.List) and right.elts else [right]
            found = reduce(pc.or_kleene, (self._compared(left, ast.Eq(), one, table) for one in choices))
            return found if isinstance(sign, ast.In) else pc.invert(found)
        sides = [self._values(node, table) for node in (left, right)]
        if isinstance(sign, ast.Eq | ast.NotEq) and any(pa.types.is_string(side.type) for side in sides):
            # A class may be spelt 1 or True.
            texts = [side.cast(pa.string()) for side in sides]
            is_flag = any(pa.types.is_boolean(side.type) for side in sides)
            sides = [*map(pc.utf8_lower, texts)] if is_flag else texts
        else:
            sides = [
                self._numbers(node, table, side) for node, side in zip((left, right), sides, strict=True)
            ]
        return pc.call_function(_COMPARISONS[type(sign)], sides)

    def _numbers(self, node: ast.expr, table: pa.Table, values: Values | None = None) -> Values:
        values = self._values(node, table) if values is None else values
        if pa.types.is_string(values.type):
            raise InputError(f"--where: {self._word(node)[0]} is text, which takes only ==, != and in")
        return values.cast(pa.float64(), safe=False)

    def _flags(self, node: ast.expr, table: pa.Table) -> Values:
        if pa.types.is_boolean((values := self._values(node, table)).type):
            return values
        raise InputError(
            f"--where {self.text!r} has a part that is not true or false; compare it, {_EXAMPLE}"
        )

    def _word(self, node: Any) -> tuple[str, Any]:
        return self.words[int(node.id.removeprefix("word_"))]

    def _malformed(self) -> InputError:
        return InputError(f"--where {self.text!r:.200} cannot be read; write it {_EXAMPLE}")
