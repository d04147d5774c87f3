"""Every error that shaderkit raises on purpose. The message is fit to show as it is."""

from shaderkit.files import shown


class ShaderkitError(Exception):
    """The root of shaderkit's errors."""


class UsageError(ShaderkitError):
    """A wrong call: an argument, a path or a setting."""


class SpecError(ShaderkitError):
    """A spec is broken, or does not fit its shader."""


class ToolError(ShaderkitError):
    """A compiler or driver is missing, or failed through no fault of the shader."""


class LocatedError(ShaderkitError):
    """An error about a place in the author's source; `file` is an absolute path."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message, file, line)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        place = shown(self.file) if self.line is None else f"{shown(self.file)}:{self.line}"
        return f"{place}: {self.message}"


class CompileError(LocatedError):
    """A compiler rejected the source. The message starts with the tool's name."""

    @property
    def is_error_directive(self) -> bool:
        """Whether the source itself refuses these macros."""
        return "#error" in self.message


class MissingMacrosError(CompileError):
    """The source expects macros from its host. The message lists them all."""


class NoEntryPointError(CompileError):
    """The file is a header, or a shader of another stage."""


class UnsupportedError(LocatedError):
    """The source is fine, but this target or device cannot express it. Names the feature."""


class CrashError(ShaderkitError):
    """A job took the driver or its process down."""


class HangError(ShaderkitError):
    """A job did not finish in time."""


class Discard(BaseException):
    """This case proves nothing. No `Exception`, so that a spec's own handlers let it through."""


class TooLarge(Discard):
    """This case needs more memory than a case may have."""
