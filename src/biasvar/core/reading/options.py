"""The options that settle how an ambiguous file is read."""

from typing import Literal

from pydantic import Field

from biasvar.core.spec import Note, Part, Text

Mark = Literal["point", "comma"]
Order = Literal["dmy", "mdy", "ymd"]


class ReadOptions(Part):
    """How to read a file. Whatever is left out is worked out from the file itself."""

    encoding: Text | None = Field(
        default=None, description="The encoding of a text file, such as utf-8, cp1252 or cp949."
    )
    delimiter: str | None = Field(
        default=None,
        pattern=r"^(tab|space|[\t -!#-/:-@\[-`{-~])$",
        description="What separates the values: a punctuation mark, `tab` or `space`.",
    )
    sheet: Text | None = Field(
        default=None, description="The sheet of a workbook: its name, or its position from 1."
    )
    skip_rows: int | None = Field(
        default=None, ge=0, le=10**9, description="How many lines stand above the header."
    )
    header_rows: int | None = Field(
        default=None,
        ge=0,
        le=100,
        description="How many rows the header has: 0 for none. The names of several are joined.",
    )
    skip_footer: int | None = Field(
        default=None,
        ge=0,
        le=10**9,
        description="How many rows at the end are totals or notes. 0 keeps every row.",
    )
    ragged_rows: Literal["pad", "skip"] | None = Field(
        default=None,
        description="For rows with too few or too many values: `pad` short ones with missing"
        " values, or `skip` them all.",
    )
    decimal: Mark | None = Field(
        default=None, description="The decimal mark: with `comma`, 1,234 is a little over one."
    )
    date_order: Order | None = Field(
        default=None, description="The order of day, month and year in dates such as 03/04/2025."
    )
    missing: Note | None = Field(
        default=None, description="More values that mean missing, with commas between: -999,absent."
    )
    not_missing: Note | None = Field(
        default=None, description="Values that are real labels, with commas between: NA,null."
    )
    stray_values: Literal["missing"] | None = Field(
        default=None,
        description="`missing` reads words and infinities among numbers or dates as missing.",
    )
    labels: Note | None = Field(
        default=None,
        description="Columns to read as labels exactly as they are written, with commas between.",
    )
