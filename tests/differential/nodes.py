"""The syntax tree that the generator writes, the evaluator runs and the printers spell."""

from dataclasses import dataclass, field

from differential.datatypes import U32

INVOCATIONS = 8
INPUTS = 6
"""Words of the input buffer for each invocation."""

node = dataclass(eq=False)


@node
class Name:
    """Something declared. It is called as its `wish`, a word or another `Name`, where it can be."""

    number: int
    wish: object = None
    type: object = None
    kind: str = "var"
    """`var`, `let`, `const`, `override`, or `pointer`, which is `inout` outside WGSL."""
    space: str = "function"


@node
class Term:
    """An expression."""

    type: object


@node
class Number(Term):
    value: object


@node
class Input(Term):
    index: int


@node
class Use(Term):
    name: Name


@node
class Part(Term):
    """A member, or an element at a fixed index."""

    base: Term
    index: int


@node
class Element(Term):
    base: Term
    index: Term


@node
class Own(Term):
    """The element of an array that belongs to this invocation, or to one `ahead` of it."""

    base: Term
    ahead: int = 0


@node
class Lanes(Term):
    """A swizzle."""

    base: Term
    indices: tuple


@node
class Apply(Term):
    operation: str
    operands: list


@node
class Compose(Term):
    operands: list


@node
class Invoke(Term):
    function: Name
    operands: list


@node
class Increment(Term):
    """`++` or `--`. In WGSL it is only ever a statement."""

    target: Term
    by: int
    is_prefix: bool = False


@node
class Declare:
    name: Name
    value: Term | None


@node
class Assign:
    target: Term
    value: Term
    operation: str | None = None


@node
class Evaluate:
    value: Term


@node
class Observe:
    """Mixes a `u32` into the invocation's checksum."""

    value: Term


@node
class Braces:
    body: list


@node
class Branch:
    condition: Term
    body: list
    otherwise: list


@node
class Arm:
    """A label of None is `default`. Outside WGSL, an arm falls through unless it jumps."""

    labels: list
    body: list


@node
class Select:
    selector: Term
    arms: list


@node
class Repeat:
    """`last_test` ends a `loop` if it holds, and a `do` if it does not."""

    form: str
    body: list
    start: Declare | None = None
    condition: Term | None = None
    continuing: list = field(default_factory=list)
    last_test: Term | None = None


@node
class Jump:
    keyword: str
    value: Term | None = None


@node
class Synchronize:
    pass


@node
class Routine:
    """Its name's type is its result's, or None."""

    name: Name
    parameters: list
    body: list


@node
class Bound:
    """A buffer that holds one struct."""

    name: Name
    binding: int
    rules: str
    row_major: bool
    contents: list


@node
class Shader:
    language: str
    seed: int
    inputs: list
    records: list
    buffers: list
    variables: list
    functions: list
    main: list
    is_disguised: bool = True
    grants_wishes: bool = True


def word(number):
    return Number(U32, number)
