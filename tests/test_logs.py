import json
import logging

from biasvar.logs import JsonFormatter


def formatted(message, formatter=None, **fields):
    line = (formatter or JsonFormatter()).format(logging.makeLogRecord({"msg": message, **fields}))
    assert "\n" not in line
    return json.loads(line)


def failure():
    try:
        float("a cell of data")
    except ValueError as error:
        return type(error), error, error.__traceback__


def test_an_event_is_one_line_with_its_ids():
    event = formatted("two\nlines", experiment="e1", request="r1")
    assert (event["message"], event["experiment"], event["request"]) == ("two\nlines", "e1", "r1")


def test_passwords_in_urls_are_hidden():
    assert formatted("lost redis://:p@ss@host:1/0")["message"] == "lost redis://***@host:1/0"


def test_an_exception_gives_its_type_and_stack_and_only_on_request_its_message():
    event = formatted("failed", exc_info=failure())
    assert event["error"] == "ValueError"
    assert event["stack"][-1].endswith("in failure")
    assert "cell" not in str(event)
    assert "cell" in formatted("", JsonFormatter(with_messages=True), exc_info=failure())["error"]
