"""Pickled messages over a socket. An array goes straight from and to its own memory."""

import contextlib
import io
import pickle
import socket
import time
from typing import Any

from shaderkit.system import POLL_SECONDS

_OPTIONS = (
    (socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20),
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),  # on Windows, a pair of sockets is TCP
)


class _Incoming(io.RawIOBase):
    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self.seconds: float | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.seconds is None:
            self._socket.settimeout(None)
            return self._socket.recv_into(buffer)
        left = self.seconds
        deadline = time.monotonic() + left
        while left > 0:
            self._socket.settimeout(min(left, POLL_SECONDS))
            with contextlib.suppress(TimeoutError):
                return self._socket.recv_into(buffer)
            left = deadline - time.monotonic()
        raise TimeoutError


class Channel:
    """A call that is given `seconds` raises `TimeoutError` when nothing has moved for so long."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        for option in _OPTIONS:
            with contextlib.suppress(OSError):
                connected.setsockopt(*option)
        self._incoming = _Incoming(connected)
        self._reader = io.BufferedReader(self._incoming)

    def send(self, message: object, seconds: float | None = None) -> None:
        self._socket.settimeout(seconds)
        pickle.dump(message, self, protocol=5)

    def write(self, data: bytes | pickle.PickleBuffer) -> None:
        """For `pickle`."""
        self._socket.sendall(pickle.PickleBuffer(data).raw())

    def wait(self, seconds: float) -> None:
        """For the start of a message."""
        self._incoming.seconds = seconds
        self._reader.peek(1)

    def receive(self, seconds: float | None = None) -> Any:
        self._incoming.seconds = seconds
        return pickle.load(self._reader)

    def close(self) -> None:
        self._reader.close()
        self._socket.close()
