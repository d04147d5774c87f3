"""Workgroup sizes that a source leaves to its host."""

from collections.abc import Callable
from dataclasses import replace

from shaderkit.compile.front import glsl, runaway
from shaderkit.compile.preprocess.lexer import CodeTokens
from shaderkit.compile.preprocess.preprocessor import preprocess
from shaderkit.compile.program import Program
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources
from shaderkit.compile.wgsl.tree import NameExpr
from shaderkit.model.artifact import WorkgroupSize
from shaderkit.spirv import reflect
from shaderkit.spirv.module import Instruction

FrontEnd = Callable[[StagedSources, BuildRequest], Program]


def load(
    front_end: FrontEnd, staged: StagedSources, request: BuildRequest
) -> tuple[Program, BuildRequest]:
    """The program at the size that was asked for, and the request with the constants that set it.

    A size that the source states stays: its code may rely on it.
    """
    size = request.workgroup_size
    if size is None:
        program = front_end(staged, request)
        program.warnings += [
            f"the workgroup size of {entry.args[2]} is 1 x 1 x 1, which the source never states; "
            "give it with --workgroup-size, or in a spec's `constants` or `preamble`"
            for entry in program.editor.module.entry_points
            if _size(program, entry) == (1, 1, 1) and _is_unstated(program, entry)
        ]
        return program, request
    if staged.language == "glsl" and not _local_size_words(staged):
        axes = ", ".join(f"local_size_{a} = {n}" for a, n in zip("xyz", size, strict=True))
        preamble = staged.files[staged.preamble] + f"\nlayout({axes}) in;".encode()
        staged = replace(staged, files={**staged.files, staged.preamble: preamble})
    if staged.language == "wgsl":
        constants = _overrides(staged, size)
    else:
        constants = _spec_ids(front_end(staged, request), size)
    request = replace(request, constants={**constants, **request.constants})
    program = front_end(staged, request)
    for entry in program.editor.module.entry_points:
        if _lacks_numthreads(staged, entry):
            for mode in program.editor.module.execution_modes:
                if mode.args[:2] == [entry.args[1], "LocalSize"]:
                    mode.args[2:] = size
        if (actual := _size(program, entry)) != size:
            program.warnings.append(
                f"the workgroup size of {entry.args[2]} is {' x '.join(map(str, actual))}: "
                "--workgroup-size sets only the axes that the source leaves open"
            )
    return program, request


def _size(program: Program, entry: Instruction) -> WorkgroupSize:
    return reflect.workgroup_size(program.editor, entry.args[1])


def _overrides(staged: StagedSources, size: WorkgroupSize) -> dict[str | int, int]:
    texts = {name: staged.text(name) for name in staged.files}
    tree = preprocess(texts, [staged.preamble, staged.main], staged.defines).tree
    found: dict[str | int, int] = {}
    for entry in tree.entry_points:
        attribute = entry.attribute("workgroup_size")
        for axis, extent in zip(attribute.arguments if attribute else (), size, strict=False):
            if isinstance(axis, NameExpr) and axis.declaration in tree.all("override"):
                found.setdefault(axis.name, extent)
    return found


def _spec_ids(program: Program, size: WorkgroupSize) -> dict[str | int, int]:
    """Of those that were not given under their names."""
    editor = program.editor
    found: dict[str | int, int] = {}
    for entry in editor.module.entry_points:
        for axis, extent in zip(
            reflect.workgroup_size_ids(editor, entry.args[1]), size, strict=False
        ):
            number = editor.decoration("SpecId", axis)
            if number is not None and number not in editor.specialization:
                found.setdefault(number, extent)
    return found


def _is_unstated(program: Program, entry: Instruction) -> bool:
    editor, staged = program.editor, program.staged
    unset = [
        f"local_size_{axis}"
        for axis, constant in zip(
            "xyz", reflect.workgroup_size_ids(editor, entry.args[1]), strict=False
        )
        if (number := editor.decoration("SpecId", constant)) is not None
        and number not in editor.specialization
        and not editor.name(constant)
    ]
    if staged.language != "glsl":
        return bool(unset) or _lacks_numthreads(staged, entry)
    stated = _local_size_words(staged)
    return not stated or not stated.issuperset(unset)


def _local_size_words(staged: StagedSources) -> set[str]:
    runaway.check(staged)
    words = map(str.lower, CodeTokens(glsl.preprocessed(staged)).words)
    return {word for word in words if word.startswith("local_size_")}


def _lacks_numthreads(staged: StagedSources, entry: Instruction) -> bool:
    """Whether nothing but `[shader(...)]` precedes it, so that no macro can hide the attribute."""
    if staged.language not in ("slang", "hlsl"):
        return False
    codes = [CodeTokens(staged.text(name)) for name in staged.files]
    if any(word.startswith("local_size_") for code in codes for word in code.words):
        return False
    head = ("[", "shader", "(", '"compute"', ")", "]", "void", entry.args[2])
    return any(code.has(first, *head) for code in codes for first, _ in code.declarations)
