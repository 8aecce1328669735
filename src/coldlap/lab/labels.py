"""Refuses labels that say of a runtime's repository what its build contradicts."""

import re

from coldlap.core.errors import InputError
from coldlap.core.job import Labels
from coldlap.core.runtime import EXECUTORCH, RuntimeSpec, owner_and_name


def are_about(labels: Labels, spec: RuntimeSpec) -> bool:
    """Labels of any other repository, such as that of the user's own app, are not judged."""
    ours = {EXECUTORCH, owner_and_name(spec.repository or EXECUTORCH)}
    return owner_and_name(labels.repo or "") in ours


def require_true(
    labels: Labels, spec: RuntimeSpec, commit: str | None, version: str | None = None
) -> None:
    """`commit` and `version` are those of the runtime's build."""
    if not (commit and are_about(labels, spec)):
        return
    built = spec.ref or spec.branch
    if labels.commit:
        tags = {version, f"v{version}"}
        if _same_commit(labels.commit, commit) or labels.commit in tags:
            return
        claim = labels.commit
    else:
        claim = re.sub(r"^refs/(heads/)?", "", labels.branch or built)
        # A commit can be on many branches, so only a build from a named ref contradicts one.
        is_pinned = _same_commit(built, commit) or (spec.commit and not spec.ref)
        if claim == built or not spec.repository or is_pinned:
            return
    mend = "give it as the ref" if spec.repository else "use a runtime that follows the repository"
    raise InputError(
        f"The labels name {claim} of {labels.repo}, but the runtime {spec.name} is its commit "
        f"{commit[:12]}, and a label builds nothing. To measure {claim}, {mend} "
        f"(--ref {claim}; see docs/runtimes.md). Otherwise leave the labels out."
    )


def _same_commit(one: str, other: str) -> bool:
    one, other = one.strip().lower(), other.lower()
    return one.startswith(other) or other.startswith(one)
