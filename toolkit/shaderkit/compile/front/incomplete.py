"""Tells a source that lacks its host's macros from one that is wrong."""

from shaderkit.compile.preprocess.lexer import NAME
from shaderkit.compile.preprocess.missing import described, missing_names
from shaderkit.compile.staging import StagedSources
from shaderkit.errors import CompileError, MissingMacrosError, NoEntryPointError
from shaderkit.spirv.module import Location


def diagnosed(error: CompileError, staged: StagedSources) -> CompileError:
    """With all the missing macros, if the compiler stopped at one."""
    if staged.language == "spirv" or isinstance(error, NoEntryPointError):
        return error
    texts = {name: staged.text(name) for name in staged.files}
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
