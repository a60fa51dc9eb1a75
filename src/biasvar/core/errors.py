"""The tree of errors. Each has a stable `code`, which the API reports."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass


class BiasvarError(Exception):
    """The root of every error that biasvar raises on purpose."""

    code = "error"


@dataclass(frozen=True)
class Fault:
    """One thing wrong with a document, at an RFC 6901 pointer."""

    pointer: str
    detail: str

    def __str__(self) -> str:
        return f"{self.pointer}: {self.detail}" if self.pointer else self.detail


class SpecError(BiasvarError):
    """A spec that cannot run."""

    code = "invalid_spec"

    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults = faults

    def __str__(self) -> str:
        return "; ".join(map(str, self.faults))

    @classmethod
    def at(cls, pointer: str, detail: str) -> "SpecError":
        return cls(Fault(pointer, detail))


class LimitError(SpecError):
    """A spec that asks for more than a limit allows."""

    code = "limit_exceeded"


class DataError(BiasvarError):
    """A data file that cannot be read, or could be read in more than one way."""

    code = "invalid_data"


class TooLargeError(BiasvarError):
    """A body or a file past a limit of size."""

    code = "too_large"


class NotFoundError(BiasvarError):
    """No dataset, experiment or row has that id."""

    code = "not_found"


class ConflictError(BiasvarError):
    """A request that the present state does not allow."""

    code = "conflict"


class NotComparableError(BiasvarError):
    """Experiments whose figures do not measure the same thing."""

    code = "not_comparable"


class RunError(BiasvarError):
    """An accepted experiment that cannot give results."""

    code = "run_failed"


def first_line(error: Exception) -> str:
    """What a library's error says, up to any array or further line, which may quote data."""
    line = str(error).strip().partition("\n")[0][:300].replace("\x00", "")
    return re.sub(r"\(?array\(.*|\[[^]]*,[^]]*,.*", "…", line) or type(error).__name__


def pointer(*parts: str | int) -> str:
    """The RFC 6901 pointer to `parts`."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in parts)


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the choices."""
    names = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(wrong[:100].casefold(), names, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean {names[nearest[0]]!r}?"
    listed = ", ".join(list(names.values())[:20]) + (", …" if len(names) > 20 else "")
    return f"the choices are {listed}" if names else "there are none"
