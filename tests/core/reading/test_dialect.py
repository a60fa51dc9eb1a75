import pytest

from biasvar.core.reading.dialect import occurrences


@pytest.mark.parametrize("text", [b"\n", b', "'])
@pytest.mark.parametrize("repeats", [0, 1, 200_000])
def test_text_is_counted_wherever_blocks_end(text, repeats):
    data = b'\n a", , "' * repeats
    assert occurrences(data, text) == data.count(text)
