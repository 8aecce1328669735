"""The lines that XCTest prints for one test."""


def case_lines(suite, name, measurements, outcome="passed"):
    """With no outcome the test never ends, as when it hangs or the app dies."""
    test, source = f"-[{suite} {name}]", f"/src/Benchmark/Tests/{suite}.mm:60"
    yield f"Test Case '{test}' started."
    for metric, values in measurements.items():
        yield (
            f"{source}: Test Case '{test}' measured [{metric}] "
            f"average: {sum(values) / len(values):.3f}, relative standard deviation: 1.000%, "
            f"values: [{', '.join(f'{value:.6f}' for value in values)}], "
            'performanceMetricID:com.apple.dt.XCTMetric, baselineName: "", baselineAverage: , '
            "polarity: prefers smaller, maxPercentRegression: 10.000%"
        )
    if outcome == "failed":
        check = "(status) is true" if suite == "LLMTests" else "(forward()) equal to (Error::Ok)"
        yield f"{source}: error: {test} : ({check}) failed"
    if outcome:
        yield f"Test Case '{test}' {outcome} (0.512 seconds)."
