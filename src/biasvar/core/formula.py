"""Formulas in the inputs. One is parsed into a list of allowed operations, and never run."""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.core.arrays import Matrix, Vector
from biasvar.core.errors import LimitError, SpecError, suggestion
from biasvar.core.limits import Limits


def _erf(z: Vector) -> Any:
    from scipy.special import erf

    return erf(z)


_CONSTANTS = {"pi": math.pi, "e": math.e}
_UNARY = "sin cos tan sinh cosh tanh arcsin arccos arctan exp expm1 log log2 log10 log1p"
_UNARY += " sqrt cbrt abs sign floor ceil round sinc"
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in _UNARY.split()},
    "asin": (np.arcsin, 1),
    "acos": (np.arccos, 1),
    "atan": (np.arctan, 1),
    "ln": (np.log, 1),
    "sigmoid": (lambda z: np.exp(-np.logaddexp(0.0, -z)), 1),
    "relu": (lambda z: np.maximum(z, 0.0), 1),
    "erf": (_erf, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "minimum": (np.minimum, 2),
    "maximum": (np.maximum, 2),
    "pow": (np.power, 2),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
}
_OPERATORS: dict[str, tuple[Callable[..., Any], int]] = {
    "Add": (np.add, 2),
    "Sub": (np.subtract, 2),
    "Mult": (np.multiply, 2),
    "Div": (np.divide, 2),
    "Pow": (np.power, 2),
    "Mod": (np.mod, 2),
    "USub": (np.negative, 1),
    "UAdd": (np.positive, 1),
    "Lt": (np.less, 2),
    "LtE": (np.less_equal, 2),
    "Gt": (np.greater, 2),
    "GtE": (np.greater_equal, 2),
}
_OPERATIONS = FUNCTIONS | _OPERATORS
_STEPPING = {"sign", "floor", "ceil", "round", "where", "Mod", "Lt", "LtE", "Gt", "GtE"}
_INPUT = re.compile(r"x([1-9][0-9]{0,8})?")

Instruction = str | float | int
"""An operation by name, a number, or the position of an input."""


@dataclass(frozen=True)
class Formula:
    """A function of the inputs, as instructions in postfix order."""

    program: tuple[Instruction, ...]

    @property
    def dim(self) -> int:
        """How many inputs it needs."""
        return max((step + 1 for step in self.program if isinstance(step, int)), default=0)

    @property
    def may_jump(self) -> bool:
        return not _STEPPING.isdisjoint(self.program)

    def __call__(self, x: Matrix) -> Vector:
        """The value at each row of `x`. It may not be finite."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.program:
                if isinstance(step, str):
                    function, arity = _OPERATIONS[step]
                    stack[-arity:] = [np.asarray(function(*stack[-arity:]), dtype=np.float64)]
                else:
                    stack.append(x[:, step] if isinstance(step, int) else np.float64(step))
        return np.full(len(x), stack[0], dtype=np.float64)


def parse_formula(text: str, at: str, limits: Limits) -> Formula:
    """The formula in `text`, or a `SpecError` at the pointer `at`."""
    if len(text) > limits.formula_length:
        raise LimitError.at(at, f"this is longer than {limits.describe('formula_length')}")
    try:
        tree = ast.parse(" ".join(text.lower().split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it cannot be parsed")
        detail = f"this is not a formula ({reason}); one looks like 2*x + sin(pi*x)**2"
        raise SpecError.at(at, detail) from None
    operations = ast.BinOp | ast.UnaryOp | ast.Call | ast.Compare
    if sum(isinstance(node, operations) for node in ast.walk(tree)) > limits.formula_operations:
        detail = f"this has more operations than {limits.describe('formula_operations')}"
        raise LimitError.at(at, detail)

    program: list[Instruction] = []
    pending = [tree]
    while pending:
        try:
            instruction, operands = _translate(pending.pop())
        except ValueError as error:
            raise SpecError.at(at, str(error)) from None
        program.append(instruction)
        pending.extend(operands)
    return Formula(tuple(reversed(program)))


def _translate(node: ast.expr) -> tuple[Instruction, list[ast.expr]]:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return (float(value) if abs(value) < 1e308 else math.inf), []
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name], []
        case ast.Name(id=name):
            if not (found := _INPUT.fullmatch(name)):
                raise ValueError(f"unknown name {name!r}; the names are x, x1…xp, pi and e")
            return int(found[1] or 1) - 1, []
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError("write a power with **, not ^")
        case ast.BinOp(op=op) if type(op).__name__ in _OPERATORS:
            return type(op).__name__, [node.left, node.right]
        case ast.UnaryOp(op=sign) if type(sign).__name__ in _OPERATORS:
            return type(sign).__name__, [node.operand]
        case ast.Compare(ops=[test]) if type(test).__name__ in _OPERATORS:
            return type(test).__name__, [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            if name not in FUNCTIONS:
                raise ValueError(f"unknown function {name!r}; {suggestion(name, FUNCTIONS)}")
            if len(node.args) != (arity := FUNCTIONS[name][1]):
                raise ValueError(f"{name} takes {arity} argument(s), not {len(node.args)}")
            return name, node.args
    raise ValueError(
        "a formula holds only numbers, inputs, + - * / ** %, single comparisons with < <= > >=,"
        " and functions by their bare name, such as sin(x)"
    )
