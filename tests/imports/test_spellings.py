"""One table, written in many ways, gives the same results or a refusal."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone

from hypothesis import given, settings
from hypothesis import strategies as st

from coldlap.core.errors import InputError
from coldlap.imports.files import believable, importer_for
from coldlap.imports.source import Hints, Source

ROWS = st.lists(
    st.tuples(
        st.integers(0, 5000).map(lambda h: datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=h)),
        st.sampled_from(["mv3", "réseau", "a, b", 'the "big" one', "two\nlines"]),
        st.integers(1, 9_999_999).map(lambda hundredths: hundredths / 100),
    ),
    min_size=1,
    max_size=6,
)
TIMES = [
    datetime.isoformat,
    lambda at: at.astimezone(timezone(timedelta(hours=-7))).strftime("%Y-%m-%d %H:%M PDT"),
    lambda at: at.astimezone(timezone(timedelta(hours=2))).strftime("%a %b %d %Y %T GMT+0200"),
    lambda at: f"{at.timestamp() * 1000:.0f}",
    *(
        lambda at, form=form: at.strftime(f"{form} %H:%M")
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%y/%m/%d", "%d/%m/%y", "%d %b %Y")
    ),
]
NUMBERS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "{:.8e}".format,
    "{:.2f} ms".format,
    "{:.2f} ± 0.5".format,
    lambda ms: f"{ms * 1000:.0f} µs",
    lambda ms: f"{ms:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda ms: f"{ms:,.2f}".translate(str.maketrans(",.", " ,")),
]


@st.composite
def spelled(draw, rows):
    time, number = draw(st.sampled_from(TIMES)), draw(st.sampled_from(NUMBERS))
    header = draw(st.sampled_from(["date model latency_ms", "Timestamp MODEL Latency(ms)"])).split()
    order = draw(st.permutations(range(3)))
    lines = [header, *([time(at), model, number(ms)] for at, model, ms in rows)]
    header, *lines = ([line[at] for at in order] for line in lines)
    if separator := draw(st.sampled_from([",", ";", "\t", "|", None])):
        quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        file = io.StringIO(draw(st.sampled_from(["", "Nightly results\n\n"])))
        file.seek(0, io.SEEK_END)
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([header, *lines])
        text = file.getvalue()
    else:
        text = "\n".join(json.dumps(dict(zip(header, line, strict=True))) for line in lines)
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
    return text.encode(draw(st.sampled_from(encodings)))


@settings(max_examples=300)
@given(rows=ROWS, data=st.data())
def test_a_table_reads_the_same_in_any_spelling_or_asks_for_the_order_of_dates(
    tmp_path, rows, data
):
    (path := tmp_path / "table").write_bytes(data.draw(spelled(rows)))
    source = Source(path, Hints())
    try:
        drafts = believable(source, importer_for(source)[1].read(source))
        read = [(each.at, each.about["model"], each.figures["latency_ms"]) for each in drafts]
    except InputError as error:
        read = str(error)
    assert read == rows or "Add --dates" in read
