"""Recognising a file by its content, and taking it to the reader of its format."""

import codecs
import gzip
import zlib
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import chardet
import pyarrow as pa
from python_calamine import CalamineError

from biasvar.core.errors import DataError, TooLargeError
from biasvar.core.limits import MIB, Limits
from biasvar.core.reading.assembly import assemble
from biasvar.core.reading.body import refuse_unnamed_totals
from biasvar.core.reading.delimited import read_delimited
from biasvar.core.reading.frames import read_parquet
from biasvar.core.reading.options import ReadOptions
from biasvar.core.reading.raw import RawTable, check_unpacked
from biasvar.core.reading.records import is_json, read_json
from biasvar.core.reading.workbook import read_workbook
from biasvar.core.table import Table

# A few words cannot tell more code pages apart: each one added turns some Spanish into Japanese.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1252", "cp949")
_detect = partial(
    chardet.detect,
    max_bytes=8 * MIB,
    include_encodings=("ascii", *_UNICODE, *_CODE_PAGES),
    compat_names=False,
)
_FORMATS = "give CSV, TSV, xlsx, Parquet, JSON or JSON Lines"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls workbook or one with a password",
    b"%PDF-": "a PDF document",
    b"BZh91AY": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"ARROW1\x00": "in Arrow's own format",
    b"SQLite format 3": "an SQLite database",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b"version https://git-lfs": "a Git LFS pointer and not the data",
}
# What the libraries raise on a damaged file. zipfile has RuntimeError for a password.
_DAMAGE = (
    pa.ArrowException,
    BadZipFile,
    CalamineError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
    zlib.error,
)


def read_file(source: bytes | Path, options: ReadOptions, limits: Limits) -> Table:
    data = _contents(source, limits)
    kind = "gzip"
    try:
        if data.startswith(b"\x1f\x8b"):
            data = _gunzipped(data, limits)
        if data.startswith(b"PAR1") and b"\x00" in data[:1000]:
            kind = "Parquet"
            return assemble(read_parquet(data, limits), options)
        if data.startswith(b"PK\x03\x04"):
            kind = "xlsx"
            return _assemble_sheet(read_workbook(data, options, limits), options)
        kind = "text"
        _refuse_other_formats(data)
        data, notes = _as_utf8(data, options.encoding)
        if is_json(data):
            table = assemble(read_json(data, limits), options)
        else:
            table = _assemble_sheet(read_delimited(data, options, limits), options)
        return replace(table, notes=(*notes, *table.notes))
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:200]
        raise DataError(f"the {kind} file is damaged or cut short: {cause!r}") from error


def _assemble_sheet(raw: RawTable, options: ReadOptions) -> Table:
    table = assemble(raw, options)
    if options.skip_footer is None:
        refuse_unnamed_totals(table, raw.place)
    return table


def _contents(source: bytes | Path, limits: Limits) -> bytes:
    try:
        _check_upload(source.stat().st_size if isinstance(source, Path) else len(source), limits)
        return source.read_bytes() if isinstance(source, Path) else source
    except OSError as error:
        raise DataError(f"cannot read {source!s}: {error.strerror}") from error


def _check_upload(size: int, limits: Limits) -> None:
    if size > limits.upload_bytes:
        raise TooLargeError(
            f"the file has {size:,} bytes, more than {limits.describe('upload_bytes')}"
        )


def _gunzipped(data: bytes, limits: Limits) -> bytes:
    """Measure first and keep nothing, so that a file past the limit takes no memory."""
    with gzip.open(BytesIO(data)) as file:
        while file.read(MIB):
            check_unpacked(file.tell(), limits)
        size = file.tell()
        file.seek(0)
        return file.read(size)


def _refuse_other_formats(data: bytes) -> None:
    for start, what in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise DataError(f"the file is {what}; {_FORMATS}")


def _as_utf8(data: bytes, chosen: str | None) -> tuple[bytes, list[str]]:
    encoding = chosen or _detect(data)["encoding"]
    if encoding is None:
        raise DataError(f"the file is not text in a known encoding; {_FORMATS}, or set `encoding`")
    # ASCII is UTF-8 whose first accent may be yet to come.
    encoding = "utf-8" if encoding == "ascii" else encoding
    if encoding == "utf-8" and not data.startswith(codecs.BOM_UTF8):
        # It only needs checking, and a few lines at a time take no memory.
        start = 0
        while start < len(data):
            end = data.find(b"\n", start + MIB // 16) + 1 or len(data)
            _decoded(data, encoding, start, end)
            start = end
        return data, []
    notes = []
    if not chosen and encoding in _CODE_PAGES:
        notes.append(f"The text was read as {encoding}; set `encoding` if its letters look wrong.")
    return _decoded(data, encoding, 0, len(data)).lstrip("\ufeff").encode(), notes


def _decoded(data: bytes, encoding: str, start: int, end: int) -> str:
    try:
        return data[start:end].decode(encoding)
    except LookupError as error:
        raise DataError(f"{encoding!r} is not an encoding; try utf-8, cp1252 or cp949") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, start + error.start) + 1
        raise DataError(
            f"line {line}: the text is not {error.encoding}; set `encoding` to the file's own,"
            " such as cp1252 or cp949"
        ) from error
