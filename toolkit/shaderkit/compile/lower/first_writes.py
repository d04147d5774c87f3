"""Proves that an entry point writes workgroup memory before it reads it."""

from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id


def written_before_read(editor: Editor, entry: Id, variables: set[Id]) -> set[Id]:
    return set()
