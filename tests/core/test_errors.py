import numpy as np
import pytest

from biasvar.core.errors import first_line, pointer


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        (f"Unknown label type: {(np.array([7.5, 8.5]),)}", "Unknown label type: …"),
        ("Found unknown categories ['ann', 'bo', 'cy'] in column 0", "Found unknown categories …"),
        ("Expected 2D array, got:\n7.5 8.5", "Expected 2D array, got:"),
        ("alpha must be in the range [0.0, 1.0]", "alpha must be in the range [0.0, 1.0]"),
        ("", "ValueError"),
    ],
)
def test_a_librarys_message_is_cut_before_the_data_that_it_quotes(message, kept):
    assert first_line(ValueError(message)) == kept


def test_a_pointer_escapes_as_in_rfc_6901():
    assert pointer("a/b", "m~n", 0) == "/a~1b/m~0n/0"
