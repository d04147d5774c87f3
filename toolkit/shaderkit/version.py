"""The version, apart from the public interface so that any layer can import it."""

__version__ = "0.2.0"
