"""Parsing typed phases, matrices and states."""

import ast
import cmath
import operator
import re
from collections.abc import Callable

import numpy as np

from echocast.errors import InputError
from echocast.quantum.gates import Amplitudes

MAX_CHARACTERS = 20_000
_NAMES = {"i": 1j, "j": 1j, "pi": cmath.pi, "e": cmath.e}
_FUNCTIONS = {"sqrt": cmath.sqrt, "exp": cmath.exp, "cos": cmath.cos, "sin": cmath.sin}
_OPERATORS: dict[type, Callable[..., complex]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: lambda value: 0 - value,  # Plain negation gives -0j, the wrong side of sqrt's cut.
    ast.UAdd: operator.pos,
}


def parse_phase(text: str) -> float:
    """A phase in turns, wrapped into [0, 1), from "0.375", "3/8" or "0,375"."""
    try:
        value = parse_number(text.replace(",", "."))
    except InputError:
        value = 1j
    if value.imag:
        raise InputError(
            f"The phase {text[:40]!r} is not a real number. Type it as 0.375, 0,375 or 3/8."
        )
    return value.real % 1 % 1  # The first remainder of a tiny negative number is 1.0.


def parse_number(text: str) -> complex:
    """A number such as "-0.5i", "1/sqrt(2)" or "exp(i*pi/4)"."""
    source = text.strip().lower().replace("−", "-").replace("^", "**").replace("π", " pi ")
    source = re.sub(r"√\s*([\d.]+)", r"sqrt(\1)", source).replace("√", "sqrt")
    source = re.sub(r"([\d.)]|\bp?i\b)\s*(?=(p?i|j|sqrt|exp|cos|sin)\b)", r"\1*", source)
    try:
        value = _evaluate(ast.parse(source[:200].strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ArithmeticError):
        value = cmath.nan
    if len(source) > 200 or not cmath.isfinite(value):
        raise InputError(
            f"Cannot read {text.strip()[:40]!r} as a number. "
            "Type it like 0.5, -i, 1/sqrt(2) or exp(i*pi/4)."
        )
    return value


def parse_matrix(text: str) -> Amplitudes:
    """Rows on lines, after semicolons or in brackets; entries after commas or spaces."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The matrix is longer than {MAX_CHARACTERS} characters.")
    lines = [line.strip(" \t\r,") for line in re.split(r"[\n;\[\]]", text)]
    rows = [[parse_number(entry) for entry in _entries(line)] for line in lines if line]
    if not rows:
        raise InputError("Nothing was typed. Give one row a line, with commas between entries.")
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} has {len(row)} entries but row 1 has {len(rows[0])}. "
                "Put commas between entries and use a decimal point."
            )
    return np.array(rows, complex)


def _entries(line: str) -> list[str]:
    return line.split(",") if "," in line else line.split()


def _evaluate(node: ast.expr) -> complex:
    match node:
        case ast.Constant(value=int() | float() | complex() as value):
            return complex(value)
        case ast.Name(id=name):
            return complex(_NAMES[name])
        case ast.UnaryOp(op=sign, operand=operand):
            return _OPERATORS[type(sign)](_evaluate(operand))
        case ast.BinOp(left=left, op=sign, right=right):
            return _OPERATORS[type(sign)](_evaluate(left), _evaluate(right))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            return _FUNCTIONS[name](_evaluate(argument))
    raise ValueError(node)
