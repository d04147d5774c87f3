"""Pickled messages over a socket. An array goes straight from and to its own memory."""

import contextlib
import pickle
import socket
from typing import Any

_SOCKET_BYTES = 4 << 20


class Channel:
    """A call that is given `seconds` raises `TimeoutError` when nothing has moved for so long."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        with contextlib.suppress(OSError):
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
        self._reader = connected.makefile("rb")

    def send(self, message: object, seconds: float | None = None) -> None:
        self._socket.settimeout(seconds)
        pickle.dump(message, self, protocol=5)

    def write(self, data: bytes | pickle.PickleBuffer) -> None:
        """For `pickle`."""
        self._socket.sendall(pickle.PickleBuffer(data).raw())

    def wait(self, seconds: float) -> None:
        """For the start of a message."""
        self._socket.settimeout(seconds)
        self._reader.peek(1)

    def receive(self, seconds: float | None = None) -> Any:
        self._socket.settimeout(seconds)
        return pickle.load(self._reader)

    def close(self) -> None:
        self._reader.close()
        self._socket.close()
