"""The type of each expression and declaration. In a faulty program some stay unknown."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from shaderkit.compile.edits import Edit, edited
from shaderkit.compile.wgsl import predeclared, tree, types
from shaderkit.compile.wgsl.tokens import on_one_line
from shaderkit.compile.wgsl.tree import Declaration, SyntaxNode, TranslationUnit
from shaderkit.compile.wgsl.types import ABSTRACT_FLOAT, ABSTRACT_INT, WgslType, common, vector

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "&&", "||")
_RUNTIME_BUILTINS = ("subgroup", "quad", "texture")
"""Starts of names. The other such built-ins take a pointer, which is no constant."""


def literal_scalar(text: str) -> str:
    if text in ("true", "false"):
        return "bool"
    is_hex, has_exponent = text[1:2] in ("x", "X"), "p" in text.lower()
    for suffix in (text[-2:], text[-1]):
        if suffix in predeclared.SUFFIXES and (suffix != "f" or has_exponent or not is_hex):
            return predeclared.SUFFIXES[suffix]
    is_float = "." in text or has_exponent or (not is_hex and "e" in text.lower())
    return ABSTRACT_FLOAT if is_float else ABSTRACT_INT


class InferredTypes:
    """A reference has the type of what it refers to, and a type's name has that type."""

    def __init__(self, unit: TranslationUnit) -> None:
        self._text = unit.text
        self._types: dict[SyntaxNode, WgslType | None] = {}
        self.constant: set[SyntaxNode] = set()
        """The const-expressions and override-expressions."""
        self._local_constants: dict[Declaration, str] = {}
        """Their values, in terms of module scope."""
        self._mentions: list[Edit] = []
        """Where the function so far names them."""
        for declaration in unit.in_dependency_order(unit.declarations):
            for node in declaration.nodes:
                self._types[node] = self._infer(node)

    def __getitem__(self, node: SyntaxNode | None) -> WgslType | None:
        return self._types.get(node) if node else None

    def _all(self, nodes: Sequence[SyntaxNode]) -> list[WgslType]:
        """Empty if any is unknown."""
        known = [type for node in nodes if (type := self._types.get(node))]
        return known if len(known) == len(nodes) else []

    def _inherit(self, node: SyntaxNode, *parts: SyntaxNode) -> None:
        if self.constant.issuperset(parts):
            self.constant.add(node)

    def _infer(self, node: SyntaxNode) -> WgslType | None:
        match node:
            case tree.NameExpr():
                return self._name(node)
            case tree.LiteralExpr():
                self._inherit(node)
                return vector(literal_scalar(node.text))
            case tree.BinaryExpr():
                self._inherit(node, node.left, node.right)
                operands = self._all((node.left, node.right))
                return _binary(node.operator, *operands) if operands else None
            case tree.MemberExpr():
                self._inherit(node, node.base)
                return _member(self._referent(node.base), node.member)
            case tree.IndexExpr():
                self._inherit(node, node.base, node.index)
                base = self._referent(node.base)
                element = base.element if base else None
                return element.concrete if element and node.index not in self.constant else element
            case tree.CallExpr():
                return self._call(node)
            case tree.ParenExpr():
                self._inherit(node, node.inner)
                return self[node.inner]
            case tree.UnaryExpr():
                self._inherit(node, node.operand)
                if node.operator == "&":
                    return types.pointer(self[node.operand])
                return self._referent(node.operand)
            case Declaration():
                return self._declared(node)
        return None

    def _referent(self, node: SyntaxNode) -> WgslType | None:
        type = self[node]
        return type.element if type and type.kind == "pointer" else type

    def _declared(self, node: Declaration) -> WgslType | None:
        if node.keyword == "struct":
            members = {member.name: self[member] for member in node.members}
            return WgslType("struct", node.name, members=members)
        if node.keyword == "const" and node.is_local and node.value:
            value = self._at_module_scope(node.value)
            if written := self[node.type]:
                value = value and f"{written.text}({value})"
            self._local_constants[node] = value and f"({value})"
        if node.type:
            type = self[node.type]
            is_named = type and type.kind == "array" and node.keyword == "alias"
            return replace(type, text=node.name) if type and is_named else type
        type = self[node.value]
        return type.concrete if type and node.keyword != "const" else type

    def _at_module_scope(self, node: SyntaxNode) -> str:
        """A const-expression with the values of local constants in it. Empty if too long."""
        inside = []
        while self._mentions and self._mentions[-1].start >= node.start:
            inside.append(self._mentions.pop())
        text = on_one_line(edited(self._text, inside, node.start, node.end))
        if len(text) > types.LONGEST_SPELLING or not all(edit.text for edit in inside):
            text = ""
        if inside:  # an expression around this one needs them too
            self._mentions.append(Edit(node.start, node.end, text))
        return text

    def _name(self, node: tree.NameExpr) -> WgslType | None:
        if declaration := node.declaration:
            if declaration.keyword in ("const", "override"):
                self._inherit(node)
            if declaration in self._local_constants:
                self._mentions.append(
                    Edit(node.start, node.end, self._local_constants[declaration])
                )
            return self[declaration]
        name, template = node.name, node.template
        if name in predeclared.SCALARS:
            return vector(name)
        if name in predeclared.ALIASES:
            return _shaped(*predeclared.ALIASES[name])
        if name == "ptr" and len(template) > 1 and isinstance(template[0], tree.NameExpr):
            return types.pointer(self[template[1]], template[0].name)
        if not template or (element := self[template[0]]) is None:
            return None
        if name in ("array", "binding_array"):
            if len(template) == 1:
                return types.array(element, "")
            length = self._at_module_scope(template[1])
            return types.array(element, length) if length else None
        if name == "atomic":
            return WgslType("atomic", f"atomic<{element.text}>", element=element)
        return element if name == "bitcast" else _shaped(name, element.scalar)

    def _call(self, node: tree.CallExpr) -> WgslType | None:
        callee = node.callee
        is_function = callee.declaration and callee.declaration.keyword == "fn"
        if not (is_function or callee.predeclared.startswith(_RUNTIME_BUILTINS)):
            self._inherit(node, *node.arguments)
        if callee.declaration or callee.template or self[callee]:
            return self[callee]
        if callee.name in predeclared.FIXED_RESULTS:
            return vector(*predeclared.FIXED_RESULTS[callee.name])
        if not node.arguments:
            return _shaped(callee.name, ABSTRACT_INT)
        arguments = self._all(node.arguments)
        return _built_in(callee.name, arguments) if arguments else None


infer = lru_cache(maxsize=16)(InferredTypes)


def _shaped(name: str, scalar: str) -> WgslType | None:
    if name in predeclared.VECTORS:
        return vector(scalar, predeclared.VECTORS[name])
    if name in predeclared.MATRICES:
        return _as_floats(types.matrix(scalar, *predeclared.MATRICES[name]))
    return None


def _as_floats(type: WgslType) -> WgslType:
    return type.of(ABSTRACT_FLOAT) if type.scalar == ABSTRACT_INT else type


def _member(base: WgslType | None, name: str) -> WgslType | None:
    if base and base.kind == "vector":
        return vector(base.scalar, len(name))
    return base.members.get(name) if base else None


def _binary(operator: str, left: WgslType, right: WgslType) -> WgslType:
    if operator in ("<<", ">>"):
        return left
    result = common((left, right))
    if operator in _COMPARISONS:
        return result.of("bool")
    if operator == "*" and left.kind == "matrix" and left.element and right.kind != "scalar":
        rows = left.element.count
        if right.kind == "matrix":
            return types.matrix(result.scalar, right.count, rows)
        return vector(result.scalar, rows)
    if operator == "*" and (left.kind, right.kind) == ("vector", "matrix"):
        return vector(result.scalar, right.count)
    return result


def _built_in(name: str, arguments: list[WgslType]) -> WgslType | None:
    first = arguments[0]
    if name in predeclared.FLOAT_FUNCTIONS or name in predeclared.NUMERIC_FUNCTIONS:
        result = common(arguments)
        result = _as_floats(result) if name in predeclared.FLOAT_FUNCTIONS else result
        return vector(result.scalar) if name in predeclared.REDUCTIONS else result
    if name in predeclared.FIRST_ARGUMENT_FUNCTIONS:
        return common(arguments[: 2 if name == "insertBits" else 1]).concrete
    if name in predeclared.LOADING_FUNCTIONS or name == "atomicCompareExchangeWeak":
        held = first.element
        held = held.element if held and held.kind == "atomic" else held
        if name in predeclared.LOADING_FUNCTIONS:
            return held
        return WgslType("struct", "", members={"old_value": held, "exchanged": vector("bool")})
    match name:
        case "select":
            return common(arguments[:2])
        case "array":
            return types.array(common(arguments), str(len(arguments)))
        case "ldexp":
            return _as_floats(first)
        case "transpose" if first.element:
            return types.matrix(first.scalar, first.element.count, first.count)
        case "modf" | "frexp":
            fraction = _as_floats(first).concrete
            members = {"fract": fraction, "whole": fraction, "exp": fraction.of("i32")}
            return WgslType("struct", "", members=members)
    return _shaped(name, common(arguments).scalar)
