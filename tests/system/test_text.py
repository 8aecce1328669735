import pytest

from coldlap.core.errors import InputError
from coldlap.system.text import decoded


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["✅", "a: €5\n", "\x1b[32m3 µs\x1b[0m\n", "模型,1\n", "a\0,1\n"])
def test_symbols_and_colour_codes_are_read_as_written(text, encoding):
    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file_decides_its_encoding(encoding):
    text = "net,1.5\n" * 100_000 + "réseau,2\n"
    assert decoded(text.encode(encoding)).endswith("réseau,2\n")


def test_bytes_that_fit_no_encoding_are_refused_by_name():
    with pytest.raises(InputError, match=r"a\.yaml is not text"):
        decoded(bytes(range(256)), "a.yaml")
