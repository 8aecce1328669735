"""The GitHub Action's work: measure, write the summary, and keep one comment up to date.

It runs `coldlap` and `gh` from the PATH, and needs only the standard library.
"""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

PASSED, GATE_FAILED = 0, 3
_LONGEST_DETAILS = 64_000
_NO_NEWS = "no open regression"
_SIDE = re.compile(r"(.+\.pte|[^:@]+)(?::([^:@]+))?(?:@([^:@]+))?", re.I)


class Output(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Section(NamedTuple):
    status: int
    markdown: str


def main() -> int:
    os.environ.setdefault("GITHUB_ACTIONS", "true")
    inputs = json.loads(os.environ.pop("INPUTS"))
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text())
    pull = event.get("pull_request") or {}
    head = pull.get("head") or {"sha": os.environ["GITHUB_SHA"]}
    common = [
        *flags(inputs, "pool", "lab", "data", "tokenizer"),
        f"--repo={os.environ['GITHUB_REPOSITORY']}",
        f"--commit={head['sha']}",
        *([f"--branch=pull/{pull['number']}/head"] if pull else []),
    ]
    sections = [comparison(inputs, common)]
    if inputs["require"].strip() and sections[0].status in (PASSED, GATE_FAILED):
        sections.append(requirements(inputs, common))
    body = folded(sections, f"Measured at {head['sha']}.")
    print(body)
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        summary.write(body)
    if pull:
        comment(inputs, pull["number"], body)
    # A measurement that failed says more than a gate that did.
    return min((each.status for each in sections if each.status), default=PASSED)


def comparison(inputs: dict[str, str], common: list[str]) -> Section:
    options = flags(inputs, "margin", "pairs", "budget", "accept-loss")
    options += flags(inputs, "fail-if-slower", "fail-if-unsure")
    sides = [no_flag(inputs["base"]), no_flag(inputs["head"])]
    return section(coldlap("compare", *common, *options, "--format=markdown", *sides))


def requirements(inputs: dict[str, str], common: list[str]) -> Section:
    side = _SIDE.fullmatch(inputs["head"].strip())
    assert side, "the comparison has accepted it"
    model, config, runtime = side.groups()
    gate = [f"--require={line}" for line in inputs["require"].splitlines() if line.strip()]
    gate += flags(inputs, "fail-if-unsure")
    what = flags({"config": config, "runtime": runtime}, "config", "runtime")
    ran = coldlap("run", *common, *what, *gate, "--json", no_flag(model))
    if not (run := json.loads(ran.stdout or "{}").get("run")):
        return section(ran._replace(stdout=""))
    # Held against itself, so that the other jobs of a shared store are not listed as missing.
    return section(coldlap("report", f"--run={run}", f"--base={run}", *gate))


def flags(inputs: dict[str, Any], *names: str) -> list[str]:
    given = {name: inputs[name] for name in names if inputs.get(name) not in (None, "", "false")}
    return [
        f"--{name}" if value == "true" else f"--{name}={value}" for name, value in given.items()
    ]


def no_flag(side: str) -> str:
    return f"./{side}" if side.startswith("-") else side


def coldlap(*arguments: str) -> Output:
    """Runs a command. If the job is cancelled, it is told so and waited for: it may be paying."""
    signals: list[int] = []
    started: list[subprocess.Popen[str]] = []

    def pass_on(number: int, _frame: object) -> None:
        signals.append(number)
        for each in started:
            each.terminate()

    handlers = {each: signal.signal(each, pass_on) for each in (signal.SIGINT, signal.SIGTERM)}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["coldlap", *arguments], stdout=pipe, stderr=pipe, encoding="utf-8"
    ) as run:
        started.append(run)
        if signals:
            run.terminate()
        stdout, stderr = run.communicate()
    sys.stderr.write(stderr)
    if signals:
        sys.exit(128 + signals[0])
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return Output(run.returncode, stdout, stderr)


def folded(sections: list[Section], footer: str) -> str:
    """One line of verdict, with all else behind a fold. Each section begins with its own."""
    heads, _, rests = zip(*(each.markdown.partition("\n") for each in sections), strict=True)
    compared, *required = (head.removeprefix("## coldlap: ") for head in heads)
    said = [compared, *(f"requirements: {each.replace(_NO_NEWS, 'met')}" for each in required)]
    failed = any(each.status for each in sections)
    details = "\n".join(rests)[:_LONGEST_DETAILS]
    return (
        f"**coldlap {'failed' if failed else 'passed'}:** {'; '.join(said)}\n\n"
        f"<details><summary>Details</summary>\n{details}\n\n{footer}\n\n</details>\n"
    )


def section(output: Output) -> Section:
    """A failure replaces the comment too, or an earlier commit's verdict would stay up."""
    quoted = "".join(f"    {line}\n" for line in output.stderr.splitlines()[-10:])
    return Section(output.status, output.stdout or f"## coldlap: not measured\n\n{quoted}")


def comment(inputs: dict[str, str], number: int, body: str) -> None:
    repo = os.environ["GITHUB_REPOSITORY"]
    marker = f"<!-- coldlap {re.sub(r'[^A-Za-z0-9]+', ' ', inputs['comment-name'])} -->\n"

    def gh(*arguments: str, text: str = "") -> str:
        env = os.environ | {"GH_TOKEN": inputs["github-token"]}
        return subprocess.check_output(["gh", *arguments], input=text, encoding="utf-8", env=env)

    try:
        listed = json.loads(gh("pr", "view", str(number), "--repo", repo, "--json", "comments"))
        method, path = "POST", f"repos/{repo}/issues/{number}/comments"
        for each in listed["comments"]:
            if each["viewerDidAuthor"] and each["body"].startswith(marker):
                comment_id = each["url"].rpartition("#issuecomment-")[2]
                method, path = "PATCH", f"repos/{repo}/issues/comments/{comment_id}"
        text = json.dumps({"body": marker + body})
        gh("api", "--method", method, path, "--input", "-", text=text)
    except (OSError, subprocess.CalledProcessError):
        print(
            "::warning::The comment could not be written, so read the job's summary. It needs gh "
            "and the permission pull-requests: write, which a fork's pull request does not get."
        )


if __name__ == "__main__":
    sys.exit(main())
