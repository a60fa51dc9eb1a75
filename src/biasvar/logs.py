"""Logs as lines of JSON on standard error."""

import json
import logging
import re
import traceback
from datetime import UTC, datetime

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message"}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s\"]*@")


class JsonFormatter(logging.Formatter):
    """One object a line, with whatever was given as `extra` among its keys.

    An exception is logged as its type and its stack. Its message may quote users' data, and is
    left out unless `with_messages`.
    """

    def __init__(self, *, with_messages: bool = False) -> None:
        super().__init__()
        self._with_messages = with_messages

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        entry.update(item for item in vars(record).items() if item[0] not in _STANDARD_FIELDS)
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = repr(error) if self._with_messages else type(error).__name__
            entry["stack"] = [
                f"{frame.filename}:{frame.lineno} in {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return _CREDENTIALS.sub("***@", json.dumps(entry, default=str))


def set_up_logging(level: str) -> None:
    """Log biasvar's own events from `level` up, and only the warnings of libraries."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(with_messages=level == "debug"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("biasvar", "biasvar_service", "biasvar_worker"):
        logging.getLogger(package).setLevel(level.upper())
    # It warns whenever a request waits for a thread, which is no fault.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
