"""Keyset paging: a cursor holds the sort key of the last item of a page."""

import base64
from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

from pydantic import Field, TypeAdapter

from biasvar.core.errors import SpecError

Key = TypeVar("Key")
Record = TypeVar("Record")

Number = Annotated[int, Field(ge=0, lt=2**63)]


class CursorError(SpecError):
    """A cursor that this listing did not give."""

    code = "invalid_parameter"


class Keyset(Generic[Key]):
    """The cursors of one listing, whose sort key has the type `Key`."""

    def __init__(self, key_type: type[Key]) -> None:
        self._adapter = TypeAdapter(key_type)

    def start(self, cursor: str | None) -> Key | None:
        """The key that the page starts after."""
        if not cursor:
            return None
        try:
            return self._adapter.validate_json(base64.urlsafe_b64decode(cursor + "=="))
        except ValueError:
            raise CursorError.at("/cursor", "give a `next_cursor` from this listing") from None

    def cut(
        self, records: Sequence[Record], limit: int, key: Callable[[Record], Key]
    ) -> tuple[Sequence[Record], str | None]:
        """A page and the next one's cursor, from a query for `limit + 1` records."""
        if len(records) <= limit:
            return records, None
        cursor = base64.urlsafe_b64encode(self._adapter.dump_json(key(records[limit - 1])))
        return records[:limit], cursor.decode().rstrip("=")
