"""What a listing can be asked for. The API takes these fields as query parameters."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from biasvar.core.resources import Status
from biasvar.core.results import FIGURES
from biasvar.core.spec import Text


def _starts_with_a_date(value: object) -> object:
    """Pydantic would take a bare year for seconds since 1970."""
    if not re.match(r"\d{4}-", str(value)):
        raise ValueError("give a date or a time, such as 2030-01-31 or 2030-01-31T12:00:00Z")
    return value


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("in UTC this is outside the years 1 to 9999") from None


Moment = Annotated[datetime, BeforeValidator(_starts_with_a_date), AfterValidator(_in_utc)]
TagFilter = Annotated[str, Field(max_length=601, pattern=r"^[^\x00:]+(:[^\x00]*)?$")]

if TYPE_CHECKING:
    Sort = str
else:
    Sort = Literal[tuple(sign + figure for figure in FIGURES for sign in ("", "-"))]


class Query(BaseModel):
    """Parameters that arrive as text, and so are converted to their types."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class PageQuery(Query):
    limit: int = Field(50, ge=1, le=1000, description="The most items on a page.")
    cursor: Text | None = Field(None, description="The `next_cursor` of the page before.")


class ExperimentQuery(PageQuery):
    """Experiments that pass every filter given."""

    status: Status | None = Field(None, description="The present status.")
    tag: list[TagFilter] = Field(
        [],
        max_length=20,
        description="`key:value`, or `key` for any value. Repeat it to require several.",
    )
    name: Text | None = Field(None, description="A part of the name, in any letter case.")
    dataset: Text | None = Field(None, description="A dataset's id.")
    estimator: Text | None = Field(None, description="An estimator's name.")
    created_after: Moment | None = Field(None, description="Included. UTC if no zone is given.")
    created_before: Moment | None = Field(None, description="Excluded. UTC if no zone is given.")


class ResultQuery(ExperimentQuery):
    """The result rows of the experiments that pass the filters."""

    sort: Sort | None = Field(
        None,
        description="A figure to ascend by, or `-figure` to descend. Rows without it come last."
        " Default: newest experiment first, in the grid's order.",
    )
