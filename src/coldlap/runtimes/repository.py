"""A runtime that the user's own command builds from a commit of a git repository."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from coldlap.core.addresses import with_quoted_login, without_secrets
from coldlap.core.base import digest
from coldlap.core.errors import DeviceError, InputError, ProgramError
from coldlap.core.runtime import RuntimeSpec
from coldlap.runtimes.cache import BuildCache, locked
from coldlap.system.child import Child, how_it_ended, run_command

log = logging.getLogger(__name__)

_ASKED = "refs/asked"
"""Where pull requests are kept, which a repository has too many of to fetch them all."""
_NAMESPACES = re.compile(rf"^(refs/remotes/origin|refs/tags|{_ASKED})/")


class Checkout:
    """coldlap's own clone of a runtime's repository. Use it through `checkout_of`."""

    def __init__(self, spec: RuntimeSpec, folder: Path) -> None:
        self.spec = spec
        self.url = without_secrets(spec.repository or "")
        self.folder = folder
        # ExecuTorch builds only in a folder that bears its name.
        self.tree = folder / (Path(self.url).name.removesuffix(".git").strip(".") or "tree")

    def fetch(self) -> None:
        self.tree.mkdir(exist_ok=True)
        self._git("init", "--quiet")
        self._git("config", "remote.origin.url", self.url)  # Submodules' URLs can be relative.
        branches = "+refs/heads/*:refs/remotes/origin/*"
        self._git("fetch", "--quiet", "--prune", "--tags", "--force", "origin", branches)

    def wanted(self) -> str:
        """Returns the runtime's commit. A ref must be allowed, since building it runs its code."""
        spec = self.spec
        if not spec.ref:
            return self.commit_of(spec.commit or spec.branch)
        self.fetch()
        self._fetch_beyond_branches(spec.ref)
        commit = self.commit_of(spec.ref)
        holders = self._git("for-each-ref", "--format=%(refname)", "--contains", commit).split()
        names = [_NAMESPACES.sub("", name) for name in holders]
        allowed = (spec.branch, *spec.refs)
        if "*" in allowed or any(fnmatchcase(name, each) for name in names for each in allowed):
            return commit
        raise InputError(
            f"{spec.ref} is not on {' or '.join(allowed)}, and building it would run someone's "
            "code on this machine. To allow it, list it under refs in the runtime's file, as in "
            'refs: ["pull/*/head", "release/*"].'
        )

    def commit_of(self, revision: str) -> str:
        """The full hash of a branch, a tag or a commit. HEAD is the repository's own."""
        if from_head := re.fullmatch(r"(?:HEAD|@)([~^].*|)", revision):
            self.fetch()
            # The HEAD of this clone is whichever commit was built last.
            self._git("fetch", "--quiet", "origin", "HEAD")
            revision = f"FETCH_HEAD{from_head[1]}"
        known = self._known(revision)
        # A branch or a tag may have moved since the last fetch, but a hash cannot.
        if not from_head and (known is None or not known.startswith(revision)):
            self.fetch()
            known = self._known(revision)
        if known is None:
            raise InputError(
                f"{self.url} has no branch, tag or commit {revision!r}. "
                "Check it, and write a pull request as pull/NUMBER/head."
            )
        return known

    def between(self, old: str, new: str) -> list[str]:
        first, last = self.commit_of(old), self.commit_of(new)
        span = f"{first}..{last}"
        later = self._git("rev-list", "--first-parent", "--ancestry-path", "--reverse", span)
        if not later and first != last:
            fork = self._git("merge-base", first, last)
            mend = (
                "Give the older commit first"
                if fork == last
                else f"Start where they parted: {fork[:12]}..{new}"
            )
            raise InputError(f"{old} is not an ancestor of {new}. {mend}.")
        return [first, *later.split()]

    def build(self, commit: str, out: Path) -> None:
        log.info("Building the runtime %s at %s", self.spec.name, commit[:10])
        self._git("checkout", "--quiet", "--force", "--detach", commit)
        self._git("clean", "--quiet", "-ffdx")  # Another commit's leftovers could be measured.
        self._git("submodule", "--quiet", "sync", "--recursive")
        self._git("submodule", "--quiet", "update", "--init", "--recursive", "--force")
        output = self.folder / f"build-{commit[:12]}.log"
        env = {"COLDLAP_OUT": str(out), "COLDLAP_COMMIT": commit}
        timeout_s = self.spec.build_timeout_s
        with Child(["sh", "-ec", self.spec.build or ""], env=env, cwd=self.tree, log=output) as sh:
            status = sh.wait(timeout_s)
        if status != 0:
            what = f"took over {timeout_s:g} s" if status is None else how_it_ended(status)
            raise ProgramError(f"Its build command {what} at {commit[:10]}. Read {output}.")
        if not any(out.iterdir()):
            raise InputError("Its build command left nothing. Copy the runners to $COLDLAP_OUT.")

    def _fetch_beyond_branches(self, ref: str) -> None:
        if re.fullmatch(r"[0-9a-f]{40}", ref) and not self._known(ref):
            with suppress(DeviceError):  # git fails for a commit that the repository lacks.
                self._git("fetch", "--quiet", "origin", ref)
        elif re.fullmatch(r"[\w-]+/\d+/\w+", ref):
            # As a pattern, a missing pull request raises no error here. It is refused later.
            self._git("fetch", "--quiet", "--prune", "origin", f"+refs/{ref}*:{_ASKED}/{ref}*")

    def _known(self, revision: str) -> str | None:
        if not (self.tree / ".git").is_dir():
            return None
        for name in (f"origin/{revision}", f"{_ASKED}/{revision}", revision):
            with suppress(DeviceError):
                found = self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
                return found.split()[-1]
        return None

    def _login(self) -> dict[str, str]:
        """Returns the variables that give git the address's secrets, which no file may hold."""
        whole = with_quoted_login(self.spec.repository or "")
        if whole == self.url:
            return {}
        # The rule for the whole server serves the submodules beside the repository.
        server, public_server = ("/".join(each.split("/")[:3]) + "/" for each in (whole, self.url))
        env, count = {}, int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for at, (real, public) in enumerate([(whole, self.url), (server, public_server)], count):
            env[f"GIT_CONFIG_KEY_{at}"] = f"url.{real}.insteadOf"
            env[f"GIT_CONFIG_VALUE_{at}"] = public
        return env | {"GIT_CONFIG_COUNT": str(count + 2)}

    def _git(self, *arguments: str) -> str:
        status, output = run_command(
            ["git", *arguments],
            self.spec.build_timeout_s,
            env={"GIT_TERMINAL_PROMPT": "0", **self._login()},
            cwd=self.tree,
        )
        text = without_secrets(output.strip())
        if status != 0:
            reason = text.partition("\n")[0] or "it ran out of time"
            raise DeviceError(
                f"git {arguments[0]} failed: {reason}. "
                f"Check that git can reach {self.url} without asking."
            )
        return text


@contextmanager
def checkout_of(spec: RuntimeSpec, cache: BuildCache) -> Iterator[Checkout]:
    """Yields the runtime's clone, which one process uses at a time."""
    if not spec.repository:
        raise InputError("It names no repository and build command, so it has no commits to build.")
    if not shutil.which("git"):
        raise InputError("It is built from a repository, which needs git. Install git.")
    folder = cache.path / "checkouts" / digest(spec.repository)[:16]
    with locked(folder / "lock"):
        checkout = Checkout(spec, folder)
        try:
            yield checkout
        finally:
            # git leaves a login out of this file, but not a token in the path or the query.
            (checkout.tree / ".git/FETCH_HEAD").unlink(missing_ok=True)
