"""Cuts a failing program down for as long as it fails in the same way."""

from dataclasses import fields, is_dataclass

from differential import nodes as n
from differential.datatypes import Record
from differential.expressions import splat
from differential.operations import UndefinedError
from differential.runner import disagreements

_LISTS = ("main", "body", "otherwise", "arms", "functions", "variables", "buffers", "records")


def reduce(shader, failure, folder):
    """Changes `shader` in place."""

    def attempt(node, field, value):
        before = getattr(node, field)
        setattr(node, field, value)
        try:
            if any(map(failure.resembles, disagreements(shader, [failure.backend], folder))):
                return True
        except (UndefinedError, LookupError, TypeError, ValueError):
            pass  # the cut took something that the rest needs
        setattr(node, field, before)
        return False

    attempt(shader, "is_disguised", False)
    attempt(shader, "grants_wishes", False)
    for cut in (_drop, _unwrap, _drop, _simplify, _drop):
        for node, field in _fields(shader):
            cut(node, field, attempt)


def _fields(node):
    """Outermost first, and lazily, so that what was cut is not visited."""
    for field in reversed(fields(node)):
        yield node, field.name
        value = getattr(node, field.name)
        for child in reversed(value) if isinstance(value, list) else [value]:
            is_leaf = isinstance(child, n.Name | Record) or field.name == "type"
            if is_dataclass(child) and not is_leaf:
                yield from _fields(child)


def _drop(node, field, attempt):
    if field not in (*_LISTS, "continuing"):
        return
    count = len(getattr(node, field))
    for width in sorted({count, min(count, 4), 1} - {0}, reverse=True):
        for end in range(len(getattr(node, field)), 0, -width):
            items, start = getattr(node, field), max(0, end - width)
            rest = items[:start] + items[end:]
            has_barrier = any(isinstance(item, n.Synchronize) for item in items[start:end])
            if not (has_barrier and items[end:]) and (rest or field != "arms"):
                attempt(node, field, rest)


def _unwrap(node, field, attempt):
    if field not in ("main", "body", "otherwise"):
        return
    for index in reversed(range(len(getattr(node, field)))):
        items = getattr(node, field)
        owners = [items[index], *getattr(items[index], "arms", [])]
        for body in [getattr(x, name, None) for x in owners for name in ("body", "otherwise")]:
            if body and attempt(node, field, items[:index] + body + items[index + 1 :]):
                break


def _simpler(term):
    if not isinstance(term, n.Apply | n.Compose | n.Invoke) or term.type is None:
        return []
    return [splat(term.type, 1), *(each for each in term.operands if each.type == term.type)]


def _simplify(node, field, attempt):
    if field == "operands":
        for index, operand in enumerate(node.operands):
            for simpler in _simpler(operand):
                if attempt(
                    node, field, [*node.operands[:index], simpler, *node.operands[index + 1 :]]
                ):
                    break
    else:
        while any(attempt(node, field, simpler) for simpler in _simpler(getattr(node, field))):
            pass
