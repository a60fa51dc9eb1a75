"""HTTP to one server: safe retries, and problem documents as errors."""

import itertools
import os
import random
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import sleep
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from biasvar.client.errors import AccessError, ServerError, error_for
from biasvar.core.errors import BiasvarError, DataError
from biasvar.core.resources import Page

Model = TypeVar("Model", bound=BaseModel)

DEFAULT_URL = "http://127.0.0.1:8000"

_PASSING_STATUSES = (429, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60


class Connection:
    """Every request that the client makes is safe to repeat, so any of them may be retried."""

    def __init__(
        self,
        url: str | None,
        token: str | None,
        timeout: float,
        retries: int,
        transport: httpx.BaseTransport | None,
    ) -> None:
        self._address = _address(url or os.environ.get("BIASVAR_URL") or DEFAULT_URL)
        token = (token or os.environ.get("BIASVAR_TOKEN", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise AccessError("the token has characters that no token has; copy it again")
        self.url = str(self._address.copy_with(userinfo=b"")).rstrip("/")
        self._timeout, self._retries = timeout, retries
        self._open = partial(
            httpx.Client,
            base_url=self._address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=timeout,
            transport=transport,
        )
        self._http = self._open()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled results remember their server, and no credential."""
        return Connection, (self.url, None, self._timeout, self._retries, None)

    def close(self) -> None:
        self._http.close()

    def fetch(self, model: type[Model], method: str, path: str, **request: Any) -> Model:
        """The answer to one request, as a `model`."""
        response = self.send(method, path, **request)
        try:
            return model.model_validate_json(response.content)
        except ValidationError as error:
            raise ServerError(
                f"{self.url} did not answer {path} as this version of biasvar expects"
            ) from error

    def items(self, page: type[Page[Model]], path: str, query: dict[str, Any]) -> Iterator[Model]:
        """Every item of a list. Each page is fetched when it is reached."""
        while True:
            answer = self.fetch(page, "GET", path, query=query)
            yield from answer.items
            if answer.next_cursor is None:
                return
            query = {**query, "cursor": answer.next_cursor}

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: bytes | Path | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """A successful answer, or else the error that the server named."""
        params = {name: value for name, value in (query or {}).items() if value is not None}
        for attempt in itertools.count():
            pause = _FIRST_PAUSE_SECONDS * 2 ** min(attempt, 6) * random.uniform(0.5, 1)
            try:
                response = self._attempt(method, path, params, body, headers)
            except httpx.RequestError as error:
                if attempt >= self._retries:
                    raise ServerError(
                        f"no answer from {self.url} ({error}); start a server with"
                        " `biasvar serve`, or name another in BIASVAR_URL"
                    ) from error
            else:
                # A repeated DELETE finds nothing if only the first one's answer was lost.
                if response.is_success or (
                    attempt and method == "DELETE" and response.status_code == 404
                ):
                    break
                asked = response.headers.get("Retry-After", "")
                pause = int(asked) if asked.isdecimal() else pause
                passing = response.status_code in _PASSING_STATUSES
                if not passing or attempt >= self._retries or pause > _LONGEST_PAUSE_SECONDS:
                    raise error_for(response, self.url)
            sleep(pause)
        return response

    def _attempt(
        self,
        method: str,
        path: str,
        params: dict[str, Any],
        body: bytes | Path | None,
        headers: Mapping[str, str] | None,
    ) -> httpx.Response:
        with ExitStack() as stack:
            # Results outlive the `with` block that fetched them, and may still ask for detail.
            http = stack.enter_context(self._open()) if self._http.is_closed else self._http
            try:
                content = stack.enter_context(body.open("rb")) if isinstance(body, Path) else body
            except OSError as error:
                raise DataError(f"{error.filename} cannot be read: {error.strerror}") from None
            return http.request(method, path, params=params, content=content, headers=headers)


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise BiasvarError("the server's address must look like http://127.0.0.1:8000")
    return address
