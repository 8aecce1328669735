"""A strategy that damages a good input, which reaches deeper into a parser than noise does."""

from hypothesis import strategies as st

_TRICKY = [
    "",
    "0",
    "-1",
    "1e999",
    "nan",
    "9" * 400,
    "²",
    "٣",
    "\n",
    " ",
    '"',
    "{",
    "}",
    "[",
    ",",
    "\0",
]


@st.composite
def damaged(draw, good):
    """Text or bytes, with up to four stretches replaced, cut out or repeated."""
    is_text = isinstance(good, str)
    noise = st.sampled_from(_TRICKY) | st.text(max_size=4) if is_text else st.binary(max_size=4)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.sampled_from(range(len(good) + 1)))
        end = start + draw(st.sampled_from([0, 1, 1, 2, 4, 30, len(good)]))
        good = good[:start] + draw(noise | st.just(good[start:end] * 2)) + good[end:]
    return good
