from hypothesis import example, given, settings
from hypothesis import strategies as st

from biasvar.core.reading.raw import as_text, text_of

NUMBERS = st.none() | st.floats() | st.floats(-2e9, 2e9) | st.floats(-1e-3, 1e-3) | st.integers()


@settings(max_examples=200, derandomize=True)
@given(st.lists(NUMBERS, min_size=1, max_size=20))
@example([1e-4, 1.0001e-4, 999_999_999.5, 1e9, -0.0, 3.0, 7, None])
@example([2**53 + 1, 10**400])
def test_many_numbers_are_written_as_each_is_alone(numbers):
    assert as_text(numbers * 201).to_pylist() == [text_of(number) for number in numbers] * 201
