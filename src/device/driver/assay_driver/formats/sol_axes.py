"""Gives a SOL-ExecBench definition's axes their values. Expressions are walked as trees, never run as code."""

import ast
import operator
from collections.abc import Callable
from typing import Any

_LARGEST = 2**63


def _power(base: float, exponent: float) -> float:
    if abs(exponent) > 64:
        raise OverflowError("the exponent is too large")
    return base**exponent


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def resolve_axes(definition: dict[str, Any], variables: dict[str, int]) -> dict[str, int]:
    axes = {name: int(value) for name, value in variables.items()}
    axes |= {name: int(axis["value"]) for name, axis in definition["axes"].items() if axis["type"] == "const"}
    for name, axis in definition["axes"].items():
        if axis["type"] == "expr":
            axes[name] = _size(name, axis["expression"], axes)
    for constraint in definition.get("constraints") or []:
        if _is_broken(constraint, axes):
            values = ", ".join(f"{name} = {value}" for name, value in axes.items())
            raise ValueError(f'the constraint "{constraint}" does not hold for {values}')
    return axes


def _size(name: str, expression: str, axes: dict[str, int]) -> int:
    try:
        value = _evaluate(expression, axes)
    except (SyntaxError, ArithmeticError) as error:
        raise ValueError(f'the axis {name} = "{expression}" cannot be worked out: {error.args[0]}') from None
    if type(value) not in (int, float) or value < 0 or value != int(value):
        raise ValueError(f'the axis {name} = "{expression}" comes to {value}, which is not a size')
    return int(value)


def _is_broken(constraint: str, axes: dict[str, int]) -> bool:
    try:
        return _evaluate(constraint, axes) is False
    except (SyntaxError, ArithmeticError):  # Some are prose, or speak of a tensor's contents.
        return False


def _evaluate(expression: str, axes: dict[str, int]) -> Any:
    def apply(operation: ast.AST, *operands: ast.expr) -> Any:
        if type(operation) not in _OPERATORS:
            raise SyntaxError("only + - * / // % ** are allowed")
        value = _OPERATORS[type(operation)](*map(walk, operands))
        if abs(value) > _LARGEST:
            raise OverflowError("it is too large")
        return value

    def walk(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float()):
                return node.value
            case ast.Name(id=name) if name in axes:
                return axes[name]
            case ast.Name(id=name):
                raise SyntaxError(f"{name} is not a constant, a variable or an earlier expression")
            case ast.UnaryOp():
                return apply(node.op, node.operand)
            case ast.BinOp():
                return apply(node.op, node.left, node.right)
            case ast.Compare():
                return all(map(apply, node.ops, [node.left, *node.comparators], node.comparators))
            case ast.BoolOp():
                return (all if isinstance(node.op, ast.And) else any)(map(walk, node.values))
        raise SyntaxError(f"{ast.unparse(node)} is not arithmetic on axes")

    return walk(ast.parse(expression.strip(), mode="eval").body)
