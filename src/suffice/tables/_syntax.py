"""Expressions as small trees. Only the operations named here can be written, and nothing is run as code."""

import itertools
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import exp

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.tables import _limits

COMPARISONS: dict[type, str] = {
    exp.EQ: "==",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_BINARY: dict[type, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
}
_FUNCTIONS: dict[type, str] = {
    exp.Not: "not",
    exp.Neg: "negate",
    exp.Abs: "abs",
    exp.Sqrt: "sqrt",
    exp.Exp: "exp",
    exp.Ln: "ln",
    exp.Min: "min",
    exp.Least: "min",
    exp.Max: "max",
    exp.Greatest: "max",
}
_ALLOWED = (
    "Use comparisons, and, or, not, in, between, is null, + - * /, abs, sqrt, exp, ln, min, max and case when. "
    "Put 'text' in single quotes, and a name with spaces or signs in double quotes."
)


@dataclass(frozen=True)
class Node:
    """An operation. A 'value' holds a literal; a 'name' holds the parts of a dotted name."""

    operation: str
    operands: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def names(self) -> Iterator["Node"]:
        return (node for node in self.walk() if node.operation == "name")


class _Unsupported(Exception):
    pass


def parse(text: str, option: str) -> Node:
    """Read an expression, or say what is wrong with it."""
    prefix = f"Cannot read the expression {quoted(text, 200)} ({option})"
    _check_text(text, prefix)
    logger = logging.getLogger("sqlglot")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        tree = _node(sqlglot.parse_one(text), 0)
        if next(itertools.islice(tree.walk(), _limits.EXPRESSION_OPERATIONS, None), None) is None:
            return tree
        problem = f"it is past the limit of {_limits.EXPRESSION_OPERATIONS:,} operations"
    except sqlglot.errors.ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        problem = f"it is malformed or incomplete at {quoted(near)}" if near else "it is malformed"
    except sqlglot.errors.SqlglotError:
        problem = "it is malformed, or a quote is not closed"
    except RecursionError:
        problem = f"it is nested deeper than the limit of {_limits.EXPRESSION_DEPTH} levels"
    except _Unsupported as error:
        problem = f"{quoted(error)} is not supported"
    except (ValueError, TypeError, AttributeError, IndexError, KeyError, AssertionError):
        problem = "it is malformed"  # sqlglot's builders raise these for a function with odd arguments.
    finally:
        logger.disabled = was_disabled
    raise InputError(f"{prefix}: {problem}. {_ALLOWED}")


def _check_text(text: str, prefix: str) -> None:
    """Refuse what the SQL parser would misread or choke on."""
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{prefix}: it holds bytes that are not text. Type it again.")
    if len(text) > _limits.EXPRESSION_CHARACTERS:
        raise InputError(f"{prefix}: it is past the limit of {_limits.EXPRESSION_CHARACTERS:,} characters.")
    # SQL would take what follows as a comment, or ignore a dangling operator.
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "x", text)
    if mark := re.search(
        r"--|/\*|[;#&|`^{%\u2018\u2019\u201c\u201d\u2260\u2264\u2265]|\*\*|(?<![\w.])[+-]?\d+_|[.,]\s*$", unquoted
    ):
        raise InputError(f"{prefix}: {mark.group()!r} is not allowed. {_ALLOWED}")
    depths = itertools.accumulate((mark == "(") - (mark == ")") for mark in unquoted)
    if max(depths, default=0) > _limits.EXPRESSION_BRACKETS:
        raise InputError(f"{prefix}: it is nested deeper than the limit of {_limits.EXPRESSION_BRACKETS} brackets.")


def _node(tree: Any, depth: int) -> Node:
    if depth > _limits.EXPRESSION_DEPTH:
        raise RecursionError
    kind = type(tree)

    def nodes(*trees: Any) -> tuple[Node, ...]:
        return tuple(_node(child, depth + 1) for child in trees)

    if kind is exp.Paren:
        return nodes(tree.this)[0]
    if kind in COMPARISONS:
        terms = list(_chain(tree))
        operands = nodes(*terms[::2])
        links = [Node(operation, operands[index : index + 2]) for index, operation in enumerate(terms[1::2])]
        return links[0] if len(links) == 1 else Node("and", tuple(links))
    if kind in (exp.And, exp.Or):
        return Node(tree.key, nodes(*tree.flatten(unnest=False)))
    if kind in _BINARY:
        return Node(_BINARY[kind], nodes(tree.this, tree.expression))
    if kind in _FUNCTIONS:
        return Node(_FUNCTIONS[kind], nodes(tree.this, *tree.expressions))
    if kind is exp.Case and tree.this is None:
        branches = [part for branch in tree.args["ifs"] for part in (branch.this, branch.args["true"])]
        return Node("case", nodes(*branches, *filter(None, [tree.args.get("default")])))
    if kind is exp.In and tree.expressions:
        subject, *choices = nodes(tree.this, *tree.expressions)
        return Node("or", tuple(Node("==", (subject, choice)) for choice in choices))
    if kind is exp.Between and not tree.args.get("symmetric"):
        subject, low, high = nodes(tree.this, tree.args["low"], tree.args["high"])
        return Node("and", (Node(">=", (subject, low)), Node("<=", (subject, high))))
    if kind is exp.Is and isinstance(tree.expression, exp.Null):
        test = Node("is null", nodes(tree.this))
        return Node("not", (test,)) if tree.args.get("negate") else test
    return _leaf(tree)


def _chain(tree: Any) -> Iterator[Any]:
    """Operands and operators in turn. SQL would read 1 < x < 2 as (1 < x) < 2, which is always true."""
    if type(tree) in COMPARISONS:
        yield from _chain(tree.this)
        yield COMPARISONS[type(tree)]
        yield from _chain(tree.expression)
    else:
        yield tree


def _leaf(tree: Any) -> Node:
    if isinstance(tree, exp.Literal):
        return Node("value", value=tree.this if tree.is_string else float(tree.this))
    if isinstance(tree, exp.Boolean):
        return Node("value", value=bool(tree.this))
    return Node("name", value=_path(tree))


def _path(tree: Any) -> tuple[str | int, ...]:
    if isinstance(tree, exp.Identifier):
        return (tree.this,)
    if type(tree) is exp.Column:
        return tuple(name for part in tree.parts for name in _path(part))
    if isinstance(tree, exp.Dot):
        return _path(tree.this) + _path(tree.expression)
    if isinstance(tree, exp.Bracket) and len(tree.expressions) == 1 and isinstance(tree.expressions[0], exp.Literal):
        index = tree.expressions[0]
        return (*_path(tree.this), index.this if index.is_string else int(index.this))
    if isinstance(tree, exp.Alias):
        raise _Unsupported(f"{tree.this.sql()} {tree.alias}")
    raise _Unsupported(tree.sql())
