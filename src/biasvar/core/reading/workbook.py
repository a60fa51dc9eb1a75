"""Excel workbooks (xlsx)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from io import BytesIO
from itertools import chain, islice
from zipfile import ZipFile

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from biasvar.core.errors import DataError, suggestion
from biasvar.core.limits import Limits
from biasvar.core.reading.body import Body, data_rows
from biasvar.core.reading.header import HEAD_ROWS, find_header
from biasvar.core.reading.labels import tidy
from biasvar.core.reading.options import Mark, ReadOptions
from biasvar.core.reading.raw import (
    Cells,
    Place,
    RawTable,
    as_text,
    check_shape,
    check_unpacked,
    mark_of,
    shown,
    text_of,
)

_BATCH_CELLS = 200_000
# What calamine allocates for each cell of the rectangle that a sheet's values span.
_CELL_BYTES = 32
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)??r\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})[^<>]*+(?<!/)>"""
)
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s>/]")
_SHARED_CELL = re.compile(rb"""\st\s*=\s*["']s["'][^<>]*+>\s*<(?:\w+:)?v>(\d{1,12})""")


def read_workbook(data: bytes, options: ReadOptions, limits: Limits) -> RawTable:
    """Read one sheet. A formula gives the value that was saved with it, and an error is missing."""
    _check_size(data, limits)
    try:
        return _read_sheet(data, options)
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if type(error).__name__ == "PanicException":
            raise DataError(f"the workbook holds a value that cannot be read: {error}") from error
        raise


def _read_sheet(data: bytes, options: ReadOptions) -> RawTable:
    with CalamineWorkbook.from_filelike(BytesIO(data)) as workbook:
        sheet, notes = _chosen_sheet(workbook, options.sheet)
    numbered = (
        (number, row)
        for number, row in enumerate(sheet.iter_rows(), 1)
        if number > (options.skip_rows or 0) and row.count("") < len(row)
    )
    head = [
        (number, row)
        for number, row in islice(numbered, HEAD_ROWS)
        if any(tidy(str(cell)) for cell in row)
    ]

    def place(number: int) -> str:
        return f"sheet {shown(sheet.name)}, row {number}"

    texts = [[tidy(text_of(cell) or "") for cell in row] for _, row in head]
    header = find_header(texts, lambda index: place(head[index][0]), options)
    rows = chain(head[header.end :], numbered)
    body = _body(rows, len(texts[0]), place)
    table = data_rows(header, body, options)
    return replace(table, notes=[*notes, *table.notes])


def _body(rows: Iterator[tuple[int, Sequence[object]]], width: int, place: Place) -> Body:
    """Numbered rows as columns of text, a batch at a time so that few Python objects are alive."""
    chunks: list[list[Cells]] = [[] for _ in range(width)]
    marks: dict[int, Mark | None] = {}
    numbers: list[int] = []
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        numbers += [number for number, _ in batch]
        for position, values in enumerate(zip(*(row for _, row in batch), strict=True)):
            chunks[position].append(as_text(values))
            marks[position] = marks.get(position) or mark_of(values)
    columns = [pa.chunked_array(pieces, pa.string()) for pieces in chunks]
    return Body(columns, lambda row: place(numbers[row]), marks=marks)


def _chosen_sheet(
    workbook: CalamineWorkbook, wanted: str | None
) -> tuple[CalamineSheet, list[str]]:
    sheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        known = {str(position): name for position, name in enumerate(names, 1)}
        known |= {name.strip().casefold(): name for name in names}
        if (name := known.get(wanted.strip().casefold())) is None:
            raise DataError(f"there is no sheet {shown(wanted)}; {suggestion(wanted, names)}")
        candidates = [name]
    else:
        candidates = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]

    chosen = None
    for name in candidates:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        # A cover sheet has one column of remarks.
        if sheet.height > 1 and sheet.width > 1:
            chosen = sheet
            break
        if chosen is None and sheet.height:
            chosen = sheet
    if chosen is None:
        raise DataError("the workbook is empty" if wanted is None else f"sheet {wanted!r} is empty")
    if wanted is not None or len(names) == 1:
        return chosen, []
    others = ", ".join(shown(name) for name in names[:20] if name != chosen.name)
    return chosen, [
        f"The workbook has {len(names)} sheets, and {shown(chosen.name)} was read; the option"
        f" `sheet` picks another: {others}."
    ]


def _check_size(data: bytes, limits: Limits) -> None:
    """Measure what calamine would allocate: its own limit is 3 GB, and leaves out text."""
    with ZipFile(BytesIO(data)) as archive:
        members = archive.infolist()
        if not any(member.filename.lower() == "xl/workbook.xml" for member in members):
            raise DataError("the file is a zip archive but not an xlsx workbook; unpack it first")
        check_unpacked(sum(member.file_size for member in members), limits)
        lengths: list[int] = []
        for member in sorted(members, key=lambda m: "sharedstrings" not in m.filename.lower()):
            # Reading stops at the stated size, and fails its checksum if there was more.
            with archive.open(member) as file:
                xml = file.read(member.file_size)
            if "sharedstrings" in member.filename.lower():
                lengths = [len(item) for item in _SHARED_STRING.split(xml)[1:]]
            elif b"sheetData" in xml:
                check_shape(*_extent(xml), limits, _CELL_BYTES)
                used = (int(match[1]) for match in _SHARED_CELL.finditer(xml))
                check_unpacked(sum(lengths[i] for i in used if i < len(lengths)), limits)


def _extent(xml: bytes) -> tuple[int, int]:
    """The last row and column with a value. The sheet's own `dimension` is often wrong."""
    letters, numbers = {b""}, {b"0"}
    for match in _FILLED_CELL.finditer(xml):
        letters.add(match[1])
        numbers.add(match[2])
    rows = max(map(int, numbers))
    columns = max(reduce(lambda n, letter: 26 * n + letter % 32, each, 0) for each in letters)
    return rows, columns
