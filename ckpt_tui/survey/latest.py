"""Finds the newest snapshot that verifies."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ckpt_tui.analysis.applications import Signature, same_application, signature_of
from ckpt_tui.analysis.latest import Latest, Skip, leak_in, restore_path
from ckpt_tui.analysis.verdict import Verification
from ckpt_tui.model import text
from ckpt_tui.model.errors import CkptError, Missing, UsageError
from ckpt_tui.model.job import Job, Snapshot
from ckpt_tui.model.layout import JOB_ID, SAVEPOINT_DIR, checkpoint_id, job_directory
from ckpt_tui.model.location import Location
from ckpt_tui.model.progress import Progress
from ckpt_tui.sources.world import World
from ckpt_tui.survey.catalog import Catalog, gather
from ckpt_tui.survey.copies import read_manifest
from ckpt_tui.survey.files import FileCheck
from ckpt_tui.survey.metadata import read_metadata
from ckpt_tui.survey.misplaced import savepoint_places
from ckpt_tui.survey.select import select_job
from ckpt_tui.survey.snapshots import by_time
from ckpt_tui.survey.survey import Survey
from ckpt_tui.survey.targets import PathTarget
from ckpt_tui.survey.verify import verify_snapshot

MAX_ROUNDS = 5


def find_latest(
    survey: Survey, job_name: str | None, allow_older: bool, progress: Progress
) -> Latest:
    for _ in range(MAX_ROUNDS):  # again whenever Flink subsumes a candidate meanwhile
        catalog = gather(survey, progress)
        search = _Search(survey.world, catalog, _anchor(catalog, job_name), progress)
        latest = search.run()
        if not search.overtaken:
            break
    if latest.found and (snapshot := latest.found.snapshot):
        uri = _as_flink_knows_it(survey, snapshot, latest)
        return replace(latest, restore_uri=uri, allow_older=allow_older)
    return latest


def _anchor(catalog: Catalog, job_name: str | None) -> Job | None:
    """The job that the question is about, if the targets single one out."""
    described = [job for job in catalog.jobs if job.store or job.rest or job.deployment]
    described = [job for job in described if job.store or not job.ended] or described
    if job_name:
        return select_job(catalog.jobs, job_name)
    if len(described) > 1:
        raise UsageError(f"The targets hold {len(described)} jobs", "Choose one with --job.")
    return described[0] if described else None


def _as_flink_knows_it(survey: Survey, snapshot: Snapshot, latest: Latest) -> str:
    if manifest := read_manifest(survey.world.storage, snapshot.folder):
        return manifest.seen_as
    metadata = latest.found.metadata if latest.found else None
    examples = [
        latest.job.config.checkpoint_dir if latest.job else None,
        next((u.stream.path for u in metadata.iter_files() if ":" in u.stream.path), None)
        if metadata
        else None,
        *(target.typed for target in survey.targets if isinstance(target, PathTarget)),
    ]
    recorded = survey.world.paths.recorded(Location.parse(restore_path(snapshot)))
    return recorded.spelled_like(next(filter(None, examples), None))


def _job_id(snapshot: Snapshot) -> str | None:
    """Of a checkpoint in its job's directory."""
    name = snapshot.folder.parent.name
    return name if checkpoint_id(snapshot.folder) is not None and JOB_ID.fullmatch(name) else None


class _Search:
    def __init__(
        self, world: World, catalog: Catalog, anchor: Job | None, progress: Progress
    ) -> None:
        self.overtaken = False
        self._world, self._catalog, self._anchor, self._progress = world, catalog, anchor, progress
        self._check = FileCheck(world, progress)
        self._skipped = [Skip("a source", gap, True) for gap in catalog.gaps]

    def run(self) -> Latest:
        families = self._families()
        signatures = [self._signature(family) for family in families]
        own = [s for f, s in zip(families, signatures, strict=True) if s and self._is_own(f[-1])]
        applications = _distinct(own or list(filter(None, signatures)))
        if len(applications) > 1:
            return Latest(
                None, applications=[families[signatures.index(s)][-1] for s in applications]
            )
        candidates = [
            snapshot
            for family, signature in zip(families, signatures, strict=True)
            if not signature
            or self._is_own(family[-1])
            or same_application(signature, applications[0])
            for snapshot in family
        ]
        found = next(filter(None, map(self._try, self._newest_first(candidates))), None)
        return Latest(
            found,
            [*self._unfinished(found), *self._skipped],
            (),
            self._notes(found, candidates),
            job=self._anchor,
        )

    def _is_own(self, snapshot: Snapshot) -> bool:
        if not (job := self._anchor):
            return False
        home = snapshot.folder.parent
        held = any(snapshot.metadata == each.metadata for each in job.snapshots)
        # Only failing that by id: in application mode many jobs share one, or its start.
        at_home = home == job.directory if job.directory else home.name == job.job_id
        return held or (at_home and checkpoint_id(snapshot.folder) is not None)

    def _families(self) -> list[list[Snapshot]]:
        """Snapshots that are certainly of one job. The family with the newest one comes first."""
        families: dict[object, list[Snapshot]] = {}
        for snapshot in self._catalog.snapshots:
            key = snapshot.folder.parent if _job_id(snapshot) else snapshot.metadata
            families.setdefault(key, []).append(snapshot)
        return sorted(families.values(), key=lambda family: -(family[-1].completed_at or 0))

    def _signature(self, family: Sequence[Snapshot]) -> Signature | None:
        for snapshot in family[:-4:-1]:
            try:
                return signature_of(
                    read_metadata(self._world.storage, snapshot.metadata, self._progress)
                )
            except Missing:
                self.overtaken = True
            except CkptError:  # verifying it will say why
                continue
        return None

    def _newest_first(self, candidates: list[Snapshot]) -> Iterator[Snapshot]:
        """A copy is older than its files, so it is looked up only when its turn seems to come."""
        queue, dated = by_time(candidates), set()
        while queue:
            snapshot = queue.pop()
            try:
                manifest = (
                    None
                    if snapshot.metadata in dated
                    else read_manifest(self._world.storage, snapshot.folder)
                )
            except CkptError as error:
                self._skipped.append(Skip(restore_path(snapshot), str(error), True))
                continue
            if manifest:
                dated.add(snapshot.metadata)
                queue = by_time([replace(snapshot, completed_at=manifest.completed_at), *queue])
            else:
                yield snapshot

    def _try(self, snapshot: Snapshot) -> Verification | None:
        if not (skip := self._objection(snapshot)):
            hints = savepoint_places(self._anchor, self._world.paths)
            checked = verify_snapshot(self._check, snapshot, hints)
            if checked.verdict == "restorable":
                return checked
            self.overtaken |= checked.superseded
            skip = Skip("", checked.summary, checked.verdict != "broken")
        self._skipped.append(skip._replace(path=restore_path(snapshot)))
        return None

    def _objection(self, snapshot: Snapshot) -> Skip | None:
        if not (job := self._anchor):
            return None
        if self._is_own(snapshot):
            id_ = checkpoint_id(snapshot.folder)
            return None if id_ is None else leak_in(job, id_)
        own = [s.completed_at or 0 for s in self._catalog.snapshots if self._is_own(s)]
        savepoint = SAVEPOINT_DIR.fullmatch(snapshot.folder.name)
        taken_by_another = savepoint and not (job.job_id or "").startswith(
            savepoint[0].split("-")[1]
        )
        if (
            (_job_id(snapshot) or taken_by_another)
            and own
            and (snapshot.completed_at or 0) > max(own)
        ):
            # The same code may run twice under one root, as staging and as production.
            running = job.live_rest or (job.store and job.store.leader_live is True)
            return Skip("", "it has the same operators, but is of another job", not running)
        return None

    def _unfinished(self, found: Verification | None) -> list[Skip]:
        chosen = found.snapshot if found else None
        return [
            Skip(str(folder), "it has no _metadata")
            for folder in self._catalog.unfinished
            if not chosen
            or (
                folder.parent == chosen.folder.parent
                and (checkpoint_id(folder) or 0) > (chosen.id or 0)
            )
        ]

    def _notes(self, found: Verification | None, candidates: list[Snapshot]) -> list[str]:
        if not found or not found.snapshot:
            return []
        job, notes = self._anchor, []
        is_checkpoint = job_directory(found.snapshot.folder) == found.snapshot.folder.parent
        if is_checkpoint and not (
            job and job.store and job.store.all_entries and self._is_own(found.snapshot)
        ):
            notes.append(
                "No HA store was read for it, so it was not checked that Flink completed it."
                " An overflowed store leaves folders that only look complete."
            )
        savepoints = [s for s in candidates if SAVEPOINT_DIR.fullmatch(s.folder.name)]
        if is_checkpoint and savepoints:
            newest = by_time(savepoints)[-1]
            age = text.age(newest.completed_at or 0, time.time())
            notes.append(f"The newest savepoint, not verified, is {age} old: {newest.folder}")
        if job and job.store and job.store.recoverable:
            notes.append(
                "While the HA store has entries, Flink uses those and ignores a restore path."
            )
        return notes


def _distinct(signatures: Sequence[Signature]) -> list[Signature]:
    """One for each application. Each is compared with that application's newest."""
    applications: list[Signature] = []
    for signature in signatures:
        if not any(same_application(signature, known) for known in applications):
            applications.append(signature)
    return applications
