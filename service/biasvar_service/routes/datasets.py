"""Uploading, reading and deleting datasets."""

from functools import cache
from importlib import import_module

from flask import Blueprint, Response
from pydantic import ConfigDict

from biasvar.core.queries import PageQuery
from biasvar.core.reading import ReadOptions, describe, read_table, table_to_frame
from biasvar.core.resources import DatasetInfo, Page
from biasvar.store import dataset_queries, editing
from biasvar.store.datasets import load_table, save_dataset
from biasvar_service.context import service
from biasvar_service.openapi import FILE, Operation
from biasvar_service.parameters import UPLOAD_PATH, parse_query, upload_options, uploaded_bytes
from biasvar_service.responses import empty_response, json_response

_PARQUET = "application/vnd.apache.parquet"

blueprint = Blueprint("datasets", __name__, url_prefix=UPLOAD_PATH)


class UploadQuery(ReadOptions):
    model_config = ConfigDict(strict=False)


@cache
def prepare_for_uploads() -> None:
    """Load the reader and give it every core. The server does, soon after it starts."""
    import joblib
    import pyarrow

    # Arrow would take its count from OMP_NUM_THREADS, which is 1 here for the sake of BLAS.
    pyarrow.set_cpu_count(joblib.cpu_count())
    for module in ("pandas", "biasvar.core.reading.formats"):
        import_module(module)


def _return_memory() -> None:
    """Arrow keeps what it has freed, where neither the database nor a worker can use it."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()


@blueprint.post("")
@Operation({201: DatasetInfo}, query=UploadQuery, body=FILE, problems=("invalid_data",))
def upload_dataset() -> Response:
    """Upload a table.

    The body is the file under any content type, or a multipart form with the field `file`. The
    answer shows how it was read. The same table always gets the same id, and is stored once.
    """
    options = parse_query(UploadQuery, upload_options())
    prepare_for_uploads()
    table = read_table(uploaded_bytes(), options, service().limits)
    _return_memory()
    dataset = describe(table)
    save_dataset(service().database, table, dataset)
    response = json_response(dataset, 201)
    response.location = f"{UPLOAD_PATH}/{dataset.id}"
    response.call_on_close(_return_memory)
    return response


@blueprint.get("")
@Operation({200: Page[DatasetInfo]}, query=PageQuery)
def list_datasets() -> Response:
    """List the uploaded datasets, newest first."""
    return json_response(dataset_queries.list_datasets(service().database, parse_query(PageQuery)))


@blueprint.get("/<dataset_id>")
@Operation({200: DatasetInfo})
def get_dataset(dataset_id: str) -> Response:
    """Read a dataset's columns, first rows and notes."""
    return json_response(dataset_queries.get_dataset(service().database, dataset_id))


@blueprint.get("/<dataset_id>/table")
@Operation({200: _PARQUET})
def download_dataset(dataset_id: str) -> Response:
    """Download a dataset as it was read, in Parquet."""
    frame = table_to_frame(load_table(service().database, dataset_id))
    return Response(frame.to_parquet(index=False), mimetype=_PARQUET)


@blueprint.delete("/<dataset_id>")
@Operation({204: None}, problems=("conflict",))
def delete_dataset(dataset_id: str) -> Response:
    """Delete a dataset that no experiment uses."""
    editing.delete_dataset(service().database, dataset_id)
    return empty_response()
