from hypothesis import given
from hypothesis import strategies as st

from coldlap.judge.search import narrow
from coldlap.judge.steps import largest_believable


@given(st.integers(2, 200), st.data())
def test_the_range_holds_the_culprit_and_besides_only_what_was_skipped(count, data):
    culprit = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(0, count)))
    asked = []

    def ask(at, _harder):
        asked.append(at)
        return "skipped" if at in broken else "changed" if at >= culprit else "unchanged"

    low, high = narrow(count, ask)
    assert low < culprit <= high
    assert set(range(low + 1, high)) <= broken
    assert len(asked) == len(set(asked))
    assert broken or len(asked) <= count.bit_length()


def test_an_unsure_step_is_tried_harder_only_when_it_matters():
    asked = []

    def ask(at, harder):
        asked.append((at, harder))
        if at in (4, 6) and not harder:
            return "unsure"
        return "changed" if at >= 6 else "unchanged"

    assert narrow(9, ask) == (5, 6)
    assert [at for at, harder in asked if harder] == [6]


def test_a_step_that_stays_unsure_is_left_in_the_range():
    assert narrow(3, lambda *_: "unsure") == (0, 2)


def test_a_faint_find_counts_among_few_searches_or_many_finds_but_not_alone_among_many():
    assert largest_believable([0.005], searches=3) >= 0.005
    assert largest_believable([0.005], searches=300) < 0.005
    assert largest_believable([0.005] * 40, searches=300) >= 0.005
