"""The web server: waitress, refusing a large body before it arrives and answering in problems.

Waitress reads a whole body before it calls the application, so the application alone cannot be
quick about it.
"""

import io
import socket
import threading
import time
from contextlib import suppress
from typing import IO, Any

from flask import Flask
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser, ParsingError
from waitress.server import TcpWSGIServer
from waitress.task import ErrorTask
from waitress.utilities import RequestEntityTooLarge

from biasvar.core.errors import TooLargeError
from biasvar.core.limits import MIB, Limits
from biasvar_service.parameters import check_body_size
from biasvar_service.problems import MEDIA_TYPE, http_problem
from biasvar_service.routes.datasets import prepare_for_uploads
from biasvar_service.waiting import MOST_WAITERS

_THREADS = MOST_WAITERS + 16
_LINGER_SECONDS = 2
# Until then the cores are better spent on starting the workers.
_PREPARE_AFTER_SECONDS = 2


def create_server(app: Flask, host: str, port: int, limits: Limits) -> TcpWSGIServer:
    """A server that is listening. `run()` serves until `close()`."""

    class Parser(HTTPRequestParser):
        path: str

        def parse_header(self, header_plus: bytes) -> None:
            try:
                super().parse_header(header_plus)
            except ValueError:  # such as a length with more digits than `int` takes
                raise ParsingError("the request's head is malformed") from None

        def received(self, data: bytes) -> int:
            consumed = super().received(data)
            if self.body_rcv is not None:
                size = max(self.content_length, len(self.body_rcv))
                try:
                    check_body_size(self.path, size, limits)
                except TooLargeError as error:
                    self.error, self.completed = RequestEntityTooLarge(str(error)), True
            if self.error:
                self.expect_continue = False
            return consumed

        def get_body_stream(self) -> Any:
            return _ReadOnce(super().get_body_stream())

    class Channel(_Channel):
        parser_class = Parser

    server = TcpWSGIServer(
        app,
        host=host,
        port=port,
        ident="biasvar",
        threads=_THREADS,
        connection_limit=500,
        asyncore_use_poll=True,
        # Reading ahead is how a waiting request learns that its client has gone.
        channel_request_lookahead=1,
        recv_bytes=MIB // 8,
        # Only a backstop, for the framing of a chunked body.
        max_request_body_size=2 * max(limits.upload_bytes, limits.body_bytes) + MIB,
    )
    server.channel_class = Channel
    preparation = threading.Timer(_PREPARE_AFTER_SECONDS, prepare_for_uploads)
    preparation.daemon = True
    preparation.start()
    return server


class _ReadOnce(io.BufferedIOBase):
    """A body whose temporary file is emptied once it has been read, to free its pages."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int | None = -1, /) -> bytes:
        data = self._file.read(-1 if size is None else size)
        if size is None or size < 0 or (size and not data):
            self._file.truncate(0)
        return data


class _ProblemTask(ErrorTask):
    channel: "_Channel"
    request: Any

    def execute(self) -> None:
        problem = http_problem(self.request.error.code, self.request.error.body)
        body = problem.model_dump_json().encode()
        self.status = f"{problem.status} {problem.title}"
        self.response_headers = [("Content-Type", MEDIA_TYPE)]
        self.content_length = len(body)
        self.set_close_on_finish()
        self.channel.lingers = True
        self.write(body)


class _Channel(HTTPChannel):
    error_task_class = _ProblemTask
    lingers = False
    _map: Any

    def handle_close(self) -> None:
        if self.lingers and self.socket:
            self.lingers = False
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)
                _Linger(self.socket.dup(), self._map)
        super().handle_close()


class _Linger(wasyncore.dispatcher):
    """Discards the rest of a refused body. Closing at once would reset the connection, and a
    client that is still sending would lose the answer (RFC 9112, section 9.6)."""

    def __init__(self, connection: socket.socket, channels: Any) -> None:
        self._deadline = time.monotonic() + _LINGER_SECONDS
        super().__init__(connection, channels)

    def writable(self) -> bool:
        return time.monotonic() > self._deadline

    def handle_read(self) -> None:
        self.recv(MIB)

    def handle_write(self) -> None:
        self.close()

    def handle_close(self) -> None:
        self.close()
