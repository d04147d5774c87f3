"""Tells a source that lacks its host's macros from one that is wrong."""

from shaderkit.compile.preprocess.lexer import NAME, directives
from shaderkit.compile.preprocess.missing import described, missing_names
from shaderkit.compile.staging import StagedSources
from shaderkit.errors import CompileError, MissingMacrosError, NoEntryPointError
from shaderkit.spirv.module import Location


def diagnosed(error: CompileError, staged: StagedSources) -> CompileError:
    """With all the missing macros, if the compiler stopped at one."""
    if staged.language == "spirv" or isinstance(error, NoEntryPointError):
        return error
    texts = {name: staged.text(name) for name in staged.files}
    if "failed to find include" in error.message and (refusal := _computed_include(error, texts)):
        return refusal
    roots = [staged.preamble, staged.main]
    missing = missing_names(texts, roots, staged.defines, wgsl=staged.language == "wgsl")
    said = set(NAME.findall(error.message))
    named = [each.name for each in missing if each.name in said]
    place = Location(error.file or "", error.line or 0)
    culprits = named or [each.name for each in missing if place in each.places]
    if not culprits:
        return error
    cause = error.message.rstrip(".") + (
        "" if named or "#error" in error.message else f", at {culprits[0]}"
    )
    advice = "Give macros with -D or --preamble, or in a spec's `defines`"
    message = f"{cause}. Undefined: {described(missing)}. {advice}"
    return MissingMacrosError(message, error.file, error.line)


def _computed_include(error: CompileError, texts: dict[str, str]) -> CompileError | None:
    """Slang expands the macro, but no file was staged under that name."""
    computed = {
        (name, line.number): bool(NAME.match(rest))
        for name, text in texts.items()
        for line, keyword, rest in directives(text, wgsl=False)
        if keyword == "include"
    }
    stopped = (error.file or "", error.line or 0)
    places = (p for p in ([stopped] if stopped in computed else computed) if computed[p])
    place = next(places, None)
    return CompileError("an include's name cannot come from a macro", *place) if place else None
