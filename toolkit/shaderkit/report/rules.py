"""What each kind of finding means and how to mend it, for readers who have only the report."""

from dataclasses import dataclass

from shaderkit.model.result import FindingKind


@dataclass(frozen=True)
class RuleText:
    title: str
    description: str
    help: str


RULES: dict[FindingKind, RuleText] = {
    "compile": RuleText(
        "A compiler rejected the shader",
        "The source, or its translation for one backend, did not compile with these defines.",
        "The message is the compiler's own. Check the defines and includes of the variant that "
        "it names. If only some backends fail, it uses something that their language lacks.",
    ),
    "mismatch": RuleText(
        "An output differs from the reference",
        "An element is further from the reference than the tolerance allows, or a check of the "
        "spec failed.",
        "The line is the store that wrote the worst element, or the operation that made a NaN or "
        "an infinity; the fault may lie earlier, so start with the suspects. The `explain` command "
        "shows how that element came by its value. The smallest failing shape often points to the "
        "cause, such as a last tile that is not full. If some backends pass, the message says "
        "whether a translation or a driver is at fault.",
    ),
    "unwritten": RuleText(
        "Part of an output was never written",
        "After the last pass, some elements of an output still hold what they started with.",
        "Round the number of workgroups up, and check the bounds of loops and early returns at "
        "the smallest failing shape. A kernel that adds to its output must clear it first, or the "
        "spec must make it a `case.state`.",
    ),
    "out-of-bounds": RuleText(
        "An access lies outside a buffer or array",
        "An index is outside its buffer, view or array, or a device address is misaligned. What "
        "happens then differs between devices, even where WebGPU clamps the index.",
        "Guard the access itself with `if`: `select` evaluates both sides. Look at the invocations "
        "past the end in the last workgroup, and at unsigned indices that wrap below zero. If the "
        'host turns robust access on and the value is dropped, give the spec `assumes=["robust-'
        'access"]`; that excuses no write.',
    ),
    "input-modified": RuleText(
        "An input came back changed",
        "The kernel wrote to a buffer that the spec gives it only to read.",
        "Check which buffer the store goes to, and the order of the bindings. If the kernel works "
        "in place on purpose, make that buffer a `case.state` in the spec.",
    ),
    "race": RuleText(
        "Two invocations touch one place with no ordering, and one writes",
        "Nothing orders the two accesses, so the result depends on how a device schedules its "
        "invocations. It may be right on one GPU and wrong on the next.",
        "Within a workgroup, put a barrier for that kind of memory between the two accesses; a "
        "loop that reuses workgroup memory also needs one before its next write. No barrier orders "
        "different workgroups: give each its own elements, use atomics, or add a second pass.",
    ),
    "uninitialized": RuleText(
        "A result depends on memory that nothing wrote",
        "A value was read before anything wrote it, and it reaches an output, an index or a "
        "branch. Drivers often give zeros there, but need not.",
        "Write the variable on every path before this line. For workgroup memory, have the "
        "invocations past the end of the data store a neutral value too, before the barrier.",
    ),
    "undefined": RuleText(
        "A result depends on an operation that the language leaves undefined",
        "The source's language defines no result for these operands, so devices differ. Examples "
        "are `pow` of a negative number and a shuffle from an inactive lane.",
        "Bring the operands into the defined range before this line, or handle that case apart. "
        "Computing such a value is harmless as long as no result uses it.",
    ),
    "divergent-barrier": RuleText(
        "Only part of a workgroup reaches a barrier",
        "Every invocation of a workgroup must reach the same barrier the same number of times. "
        "Otherwise a device may hang, or let them run on unordered.",
        "Do not return before a barrier: let the spare invocations run on, and guard their loads "
        "and stores. Move the barrier out of branches that differ by invocation, and give a loop "
        "around it the same number of trips in all of them.",
    ),
    "limit": RuleText(
        "The kernel needs more than a device offers",
        "An allowed shape needs over 65,535 workgroups along one axis, or the kernel needs a limit "
        "or feature that a chosen profile or the API rules out.",
        "Spread a long dispatch over two axes, or loop inside the kernel. For a profile, the "
        "message names the limit: use a smaller workgroup or tile, or add a variant without the "
        "feature. If the kernel is not meant for those devices, list it in `known_failures`.",
    ),
    "timeout": RuleText(
        "A case did not finish",
        "A loop never ends, or the case ran past its time limit.",
        "Check the loop's exit at the smallest failing shape, above all unsigned counters that "
        "wrap and steps of zero. A workgroup that waits for another may wait for ever on some "
        "devices. If the case is only slow, raise `--timeout`.",
    ),
    "crash": RuleText(
        "A case took the driver down",
        "The driver's process died, or the device was lost, while this case ran.",
        "Run the case with `-b sim`, which gives the line of an access out of bounds or a "
        "divergent barrier. If it passes there and on other drivers, this driver is likely at "
        "fault: list it in `known_failures` with its `backend` and `device`.",
    ),
}
