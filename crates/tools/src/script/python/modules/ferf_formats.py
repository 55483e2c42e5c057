"""Finds the names of flags and symbolic values in a tracepoint's print format, for `flag_str` and `symbol_str`."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable

import Core

CALL = re.compile(r"__print_(flags|symbolic)(?:_u64)?\s*\(")
PAIR = re.compile(r'\{([^{}"]*),\s*"([^"]*)"\s*\}')
CAST = re.compile(r"\(\s*(?:[a-z_]\w*\s*)+\)")
SUFFIX = re.compile(r"\b(0[xX][0-9a-fA-F]+|\d+)[uUlL]+\b")
OPERATORS: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.LShift: lambda value, bits: value << min(bits, 64),
    ast.RShift: operator.rshift,
    ast.Invert: operator.invert,
    ast.USub: operator.neg,
}


def evaluate(node: ast.AST) -> int:
    """The text is a recording's, so it is never run. Anything but arithmetic on integers raises an error."""
    if isinstance(node, ast.BinOp):
        return OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
    if isinstance(node, ast.UnaryOp):
        return OPERATORS[type(node.op)](evaluate(node.operand))
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    raise ValueError


def constant(text: str) -> int | None:
    text = re.sub(r"\b0(?=\d)", "0o", SUFFIX.sub(r"\1", CAST.sub("", text)))
    try:
        return evaluate(ast.parse(text.strip(), mode="eval").body)
    except (KeyError, MemoryError, RecursionError, SyntaxError, ValueError):
        return None


def arguments_from(text: str, start: int) -> str:
    """Returns the text up to the parenthesis that closes a call."""
    depth = 1
    for token in re.compile(r'"[^"]*"|[()]').finditer(text, start):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return text[start : token.start()]
    return ""


def define_names(event: str, print_format: str) -> None:
    for call in CALL.finditer(print_format):
        arguments = arguments_from(print_format, call.end())
        head = arguments.partition("{")[0]
        field, delimiter = re.search(r"REC->(\w+)", head), re.search(r'"([^"]*)"', head)
        if not field:
            continue
        define = Core.define_flag_value if call[1] == "flags" else Core.define_symbolic_value
        if delimiter:
            Core.define_flag_field(event, field[1], delimiter[1])
        for expression, name in PAIR.findall(arguments):
            value = constant(expression)
            if value is not None:
                define(event, field[1], value, name)
