"""What the API answers about datasets, experiments and estimators."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import Field, JsonValue

from biasvar.core.results import Document, Row
from biasvar.core.spec import ColumnType, LossName, Note, Part, Spec, Tags, Text

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
FINAL: tuple[Status, ...] = ("succeeded", "failed", "cancelled")

Item = TypeVar("Item")


class Page(Document, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None


class ColumnInfo(Document):
    name: str
    type: ColumnType
    missing: int


class DatasetInfo(Document):
    id: str
    rows: int
    columns: list[ColumnInfo]
    preview: list[dict[str, float | str | None]] = Field(description="The first rows, as read.")
    notes: list[str]


class Progress(Document):
    done: int
    total: int


class ExperimentInfo(Document):
    id: str
    name: str | None
    tags: dict[str, str]
    note: str | None
    status: Status
    progress: Progress
    eta_seconds: float | None
    waiting_for: str | None = Field(None, description="Why queued work is not being done.")
    spec: Spec = Field(description="The spec with every default filled in.")
    failure: str | None
    created_at: datetime
    finished_at: datetime | None


class ExperimentEdit(Part):
    """Changes to an experiment. A key that is left out stays as it is."""

    name: Text | None = None
    tags: Tags = Field(default_factory=dict)
    note: Note | None = None


class DryRun(Document):
    spec: Spec
    estimated_seconds: float = Field(description="On one core.")
    estimated_memory_bytes: int = Field(description="In one worker process.")
    notes: list[str]


class ExperimentRow(Row):
    experiment: str


class ParameterInfo(Document):
    description: str
    default: JsonValue
    simpler: Literal["lower", "higher"] | None
    values: dict[str, JsonValue] = Field(description="The JSON Schema of a value.")


class EstimatorInfo(Document):
    name: str
    description: str
    params: dict[str, ParameterInfo]
    losses: list[LossName]
    data: list[Literal["synthetic", "dataset", "normal"]]
    standardize: bool = Field(description="The default of `estimator.standardize`.")
    exact: bool = Field(description="Whether the method `exact` can apply.")
