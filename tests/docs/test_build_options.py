from pathlib import Path


def test_the_stock_runner_is_documented_with_the_options_that_executorch_requires_for_it():
    pages = [path.read_text() for path in (Path(__file__).parents[2] / "docs").glob("*.md")]
    (page,) = (text for text in pages if "BUILD_EXECUTOR_RUNNER" in text)
    for option in ("EXTENSION_EVALUE_UTIL", "EXTENSION_RUNNER_UTIL", "ENABLE_WEIGHT_CACHE"):
        assert option in page
