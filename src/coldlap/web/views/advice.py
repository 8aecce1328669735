"""What to do about a result that failed, was skipped or is not trusted. Pure."""

from collections.abc import Iterable

from coldlap.core.result import Result


def next_step(result: Result) -> str | None:
    if result.trusted:
        return None
    if not result.build and not result.fault and result.status != "skipped":
        return "Its source reported it so. Fix it there, and import the file again."
    resume = f"`coldlap run --resume {result.run}`"
    if result.status == "skipped":
        return f"Choose a pool that can run it. If its run was cancelled, {resume} resumes it."
    if result.fault == "program":
        return (
            "Measuring again will fail in the same way. Fix the model, its config or the runtime, "
            "starting from the reason above and the log below."
        )
    doctor = f"`coldlap doctor --pool {result.pool}`"
    if result.status == "failed":
        return f"Check the pool with {doctor}. Then {resume} measures what the run lacks."
    if any(lap.marks for lap in result.laps):
        return (
            f"Let the device cool and rest, check it with {doctor}, and measure again. If its laps "
            "are marked every time, use fewer threads or change the limits in the pool's file."
        )
    return "Measure again on a quiet device, with more laps or with `--laps` left out."


def warnings_of(results: Iterable[Result]) -> list[str]:
    """What must be said wherever the figures of these programs are shown, under each config."""
    lines = (f"{r.config}: {line}" for r in results if r.program for line in r.program.warnings)
    return sorted(set(lines))
