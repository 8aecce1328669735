"""The export step: a checked program, from the cache where it can be."""

import logging

from coldlap.core.errors import CannotExportError, InputError, ProgramError
from coldlap.core.job import Export
from coldlap.core.lease import Claim
from coldlap.core.program import Program
from coldlap.core.words import megabytes, span
from coldlap.export import cache
from coldlap.export.key import hub_notes, key_of, reads_in
from coldlap.export.make import fault_in, make
from coldlap.measure.quality import scored
from coldlap.pools.host.driver import hold_host
from coldlap.store.home import Home

log = logging.getLogger(__name__)

_WAIT_S = 4 * 3600


def export(home: Home, order: Export, *, scheduled: bool = False) -> Program:
    """Finds, downloads or makes the program. Raises `ProgramError` if it fails its check."""
    if not (program := _find(home, order)):
        claim = Claim(holder=f"the export of {order.title}", scheduled=scheduled)
        with hold_host(home, claim, _WAIT_S):
            # Whoever held the host before may have been exporting this very program.
            program = _find(home, order) or _find_shared(home, order) or _make(home, order)
    cache.share(home, order, program)
    if fault := fault_in(program.check, order):
        raise ProgramError(f"{order.title} failed its check: {fault}")
    record = reads_in(program.path.with_name(cache.READS))
    warnings = (*program.check.warnings, *(hub_notes(record) if record else ()))
    return scored(home, order, program.but(check=program.check.but(warnings=warnings)))


def stored_program(home: Home, program: Program) -> Program:
    """The very bytes that an earlier result measured, on this machine."""
    found = cache.find(home, program.key) if program.key else None
    if not found and program.key and home.programs_url:
        with hold_host(home, Claim(holder=f"the download of {program.model}"), _WAIT_S):
            found = cache.fetch(home, program.key)
    if not found or found.sha256 != program.sha256:
        raise InputError(
            f"The program {program.sha256[:12]} of {program.model} is no longer in the cache. "
            "Measure it anew with `coldlap run`."
        )
    return found


def _find(home: Home, order: Export) -> Program | None:
    key = cache.current_key(home, order, ask_hub=True)
    return cache.find(home, key) if key else None


def _find_shared(home: Home, order: Export) -> Program | None:
    key = cache.shared_key(home, order, ask_hub=True)
    return cache.fetch(home, key) if key else None


def _make(home: Home, order: Export) -> Program:
    key = key_of(home, order)
    if order.model.source.pte:
        log.info("Checking %s", order.model.source.pte)
    else:
        log.info("Exporting %s with %s weights", order.title, order.weights)
    with cache.scratch(home) as folder:
        program = make(home, order, key, folder)
        if key_of(home, order) != key:
            raise CannotExportError(
                f"The files of {order.title} changed during its export. Run again."
            )
        program = cache.add(home, program, folder)
    log.info(
        "%s is ready: %s in %s", order.title, megabytes(program.bytes), span(program.export_s or 0)
    )
    return program
