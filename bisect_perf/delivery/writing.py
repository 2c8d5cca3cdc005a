"""Writing the reports: as soon as there is a culprit, and again at the end."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bisect_perf.delivery.disclosed import as_it_ran
from bisect_perf.delivery.record import recorded
from bisect_perf.errors import UserError
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.notes import Notes
from bisect_perf.machine.description import describe_machine
from bisect_perf.measure.executors.whole import WholeRuns
from bisect_perf.report.debug_log import DebugLog
from bisect_perf.report.files import add_to_step_summary, folder_for, write_log, write_patches, write_reports
from bisect_perf.report.privacy import scrub
from bisect_perf.report.remedies import patch_files
from bisect_perf.result import Answer, Machine, Result
from bisect_perf.sandbox.inputs import STDIN
from bisect_perf.workload.suites.exchange import Request


@dataclass
class Delivery:
    _context: Context
    _runs: WholeRuns
    _debug_log: DebugLog
    _machine: Machine | None = None

    def so_far(self, answer: Answer, notes: Notes) -> None:
        if self._folder:
            whole = self._recorded(answer, notes)
            self._write(whole, scrub(whole), None)
            self._context.observer.note(f"The report so far is in {self._folder}.")

    def final(self, answer: Answer, error: BaseException | None) -> Result:
        """Raises `error` once the reports are out."""
        context = self._context
        whole = self._recorded(answer, context.notes)
        result = scrub(whole)
        try:
            with context.observer.reporting(result, self._folder):
                self._write(whole, result, context.settings.json)
                add_to_step_summary(self._folder)
        finally:  # the first error is the one to tell, as on a full disk
            if isinstance(error, UserError):
                error.result = result
            if error:
                raise error
        return result

    @cached_property
    def _folder(self) -> Path | None:
        folder = folder_for(self._context.settings.output)
        self._debug_log.belongs_in(folder)
        return folder

    def _recorded(self, answer: Answer, notes: Notes) -> Result:
        context, sandbox = replace(self._context, notes=notes), self._runs.sandbox
        if not self._machine and answer.sides:
            environment = context.revisions.ready(answer.sides[0])
            first = self._runs.invocation(environment, Request(), None)
            self._machine = describe_machine(
                first.python, first.env, self._runs.devices.facts(environment, first)
            )
        read = sandbox.inputs.paths | context.measurer.journal.inputs
        stored = as_it_ran(self._runs.workload.stored(), sandbox.view.folders, read)
        stored.reads_input = STDIN in read and sandbox.inputs.stdin.path() != os.devnull
        return recorded(
            answer, stored, self._machine or describe_machine(), self._runs.pacer.summary(), context
        )

    def _write(self, whole: Result, scrubbed: Result, json_copy: Path | None) -> None:
        write_reports(scrubbed, self._folder, json_copy)
        if not self._folder:
            return
        write_patches(patch_files(whole), self._folder)  # git would not take scrubbed ones
        for revision in scrubbed.revisions:
            if revision.log and (fault := self._context.revisions.faults.get(revision.id)):
                write_log(self._folder / revision.log, fault.log, fault.details, self._debug_log.scrubbed)
