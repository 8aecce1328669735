from tests.docs.reference import PAGE, page


def test_the_generated_reference_is_current():
    assert PAGE.read_text() == page(), "Run `python -m tests.docs.reference` and commit the page."


def test_every_flag_key_and_function_is_described():
    assert [line for line in page().splitlines() if line.endswith("|  |")] == []
