"""The answer to "which snapshot do I restore from?", and how to use it."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ckpt_tui.analysis.capacity import capacity_of
from ckpt_tui.analysis.verdict import NOT_CHECKED, Verification
from ckpt_tui.model import text
from ckpt_tui.model.job import Job, Snapshot
from ckpt_tui.model.layout import METADATA
from ckpt_tui.model.report import Line, Report, section


class Skip(NamedTuple):
    path: str
    reason: str
    doubtful: bool = False  # it may be sound, so passing it over may rewind for nothing


@dataclass(frozen=True)
class Latest:
    found: Verification | None
    skipped: Sequence[Skip] = ()
    applications: Sequence[Snapshot] = ()  # the newest of each, when there are several
    notes: Sequence[str] = ()
    restore_uri: str = ""  # as Flink knows it
    job: Job | None = None
    allow_older: bool = False

    @property
    def in_doubt(self) -> bool:
        return bool(self.applications) or any(skip.doubtful for skip in self.skipped)

    @property
    def answer(self) -> Snapshot | None:
        withheld = self.in_doubt and not self.allow_older
        return self.found.snapshot if self.found and not withheld else None


def restore_path(snapshot: Snapshot) -> str:
    return str(snapshot.folder if snapshot.metadata.name == METADATA else snapshot.metadata)


def leak_in(job: Job, id_: int) -> Skip | None:
    """A folder that looks complete, of a checkpoint that Flink never confirmed."""
    if not (store := job.store) or not (held := [entry.id for entry in store.all_entries]):
        return None
    if id_ in held or id_ < held[0]:
        return None
    if store.saved and id_ > held[-1] and id_ >= (store.counter or 0) - 1:
        if capacity_of(store).room:
            return None
        return Skip(
            "", "it is newer than the saved store, which was full, so it may have failed", True
        )
    return Skip("", "the HA store has no entry for it: Flink never completed it, or it was removed")


def latest_report(latest: Latest, now: float) -> Report:
    skipped = section("Skipped", _by_reason(latest.skipped))
    notes = section("Note", latest.notes)
    if latest.applications:
        found = (
            f"{restore_path(s)}, {text.age(s.completed_at or 0, now)} old"
            for s in latest.applications
        )
        lines = [
            *section("Newest of each", found),
            Line("Next", "Name one job's directory, or add --job ID."),
        ]
        return Report("The targets hold snapshots of different applications", "unknown", lines)
    if not latest.found or not (snapshot := latest.found.snapshot):
        tone = "unknown" if latest.in_doubt or not latest.skipped else "critical"
        return Report(
            "No snapshot verifies" if skipped else "No snapshot was found", tone, skipped + notes
        )
    path, age = restore_path(snapshot), text.age(snapshot.completed_at or 0, now)
    if latest.answer is None:
        next_step = f"Resolve that, or add --allow-older to use {path}, {age} old."
        return Report(
            "A newer snapshot could not be checked", "unknown", [*skipped, Line("Next", next_step)]
        )
    lines = [
        Line("Checked", f"{age} old; {latest.found.summary}"),
        *skipped,
        *_restore_lines(latest),
        *notes,
        Line("Not checked", "; ".join(NOT_CHECKED)),
    ]
    return Report(f"Use {path}", "ok", lines, path)


def _by_reason(skipped: Sequence[Skip]) -> Iterator[str]:
    for reason, run in groupby(skipped, lambda skip: skip.reason):
        first, *others = run
        yield f"{first.path}{f' and {len(others):,} more' if others else ''}: {reason}"


def _restore_lines(latest: Latest) -> list[Line]:
    deployment = latest.job.deployment if latest.job else None
    nonce = deployment.redeploy_nonce if deployment else None
    lines = [
        Line(
            "Restore", f"flink run --fromSavepoint {shlex.quote(latest.restore_uri)} ...", "command"
        )
    ]
    spec = [
        f"initialSavepointPath: {json.dumps(latest.restore_uri)}",
        "savepointRedeployNonce: "
        + ("<the present value + 1>" if nonce is None else str(nonce + 1)),
    ]
    return lines + section("or spec.job", spec, "command")
