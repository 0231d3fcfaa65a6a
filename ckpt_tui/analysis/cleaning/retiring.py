"""Whole snapshots that are given up."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from ckpt_tui.analysis.applications import Signature, same_application
from ckpt_tui.analysis.cleaning.inventory import Inventory, Root
from ckpt_tui.analysis.cleaning.lives import Lives, home_of
from ckpt_tui.model.cleaning import LEAST_MIN_AGE, CleanOptions, Refusal
from ckpt_tui.model.job import Job
from ckpt_tui.model.layout import METADATA, SAVEPOINT_DIR, checkpoint_id
from ckpt_tui.model.location import Location


@dataclass
class Retirement:
    reasons: dict[Location, str] = field(default_factory=dict)  # by metadata file
    refused: list[Refusal] = field(default_factory=list)


def retirement(inventory: Inventory, options: CleanOptions, lives: Lives) -> Retirement:
    result, judge = Retirement(), _Judge(inventory, options, lives)
    snapshots = [root for root in inventory.roots if root.is_metadata]
    for asked in options.retire:
        found = [root for root in snapshots if root.file in (asked, asked / METADATA)]
        if not found and not _was_retired(inventory, asked):
            result.refused.append(Refusal(str(asked), "No snapshot is there", "Check the path."))
        for root in found:
            if objection := judge.objection(root):
                result.refused.append(Refusal(str(asked), *objection))
            else:
                result.reasons[root.file] = "retired"
    # The snapshot that a job was started from is the user's, even once its entry has expired.
    expired = {r.metadata for r in inventory.roots if r.entry and r.entry.expired and r.modified}
    spared = set(_newest_of_each_application(inventory)) if options.retire_ended else set()
    for root in (root for root in snapshots if root.is_checkpoint and not root.error):
        if root.file.parent in inventory.copies or _names_any(root, inventory.outside):
            continue
        if root.file in expired and judge.live_store_at(home_of(root)):
            reason = "its packed entry has expired"
        elif options.retire_ended and root not in spared and lives.has_ended(home_of(root)):
            if not _is_sound(inventory, root):  # `fetch` may yet rescue it, so only by name
                continue
            reason = "retired with its ended job"
        else:
            continue
        if not judge.objection(root):
            result.reasons.setdefault(root.file, reason)
    return result


def _was_retired(inventory: Inventory, asked: Location) -> bool:
    """By an earlier run that was interrupted, or that has finished."""
    folder = asked.parent if asked.name == METADATA else asked
    return inventory.covers(folder) and (
        folder in inventory.listings or folder.parent in inventory.listings
    )


def _is_sound(inventory: Inventory, root: Root) -> bool:
    unsure = _names_any(root, inventory.problems.keys()) or _names_any(root, inventory.outside)
    return not root.error and not unsure


def _names_any(root: Root, numbers: Set[int]) -> bool:
    return bool(numbers) and not numbers.isdisjoint(root.files)


def _newest_of_each_application(inventory: Inventory) -> Iterator[Root]:
    def id_of(root: Root) -> int:
        return checkpoint_id(root.file.parent) or 0

    # A copy or a renamed file is not dated by when its state was taken.
    roots = [
        root
        for root in inventory.roots
        if root.file.name == METADATA
        and (root.is_checkpoint or SAVEPOINT_DIR.fullmatch(root.file.parent.name))
        and root.file.parent not in inventory.copies
        and _is_sound(inventory, root)
    ]
    seen: list[Signature] = []
    for root in sorted(roots, key=lambda root: (-root.modified, -id_of(root))):
        if not any(same_application(root.signature, each) for each in seen):
            seen.append(root.signature)
            yield root
            # Copying a tree shuffles its times, so the highest id beside it is spared as well.
            yield max((each for each in roots if home_of(each) == home_of(root)), key=id_of)


class _Judge:
    def __init__(self, inventory: Inventory, options: CleanOptions, lives: Lives) -> None:
        self._inventory, self._options, self._lives = inventory, options, lives
        self._held = inventory.held
        self._starting = {place for job in inventory.jobs for place in self._starts_from(job)}

    def _starts_from(self, job: Job) -> Iterator[Location]:
        rest = job.rest
        if rest and (rest.ended or (rest.completed and rest.completed.path != rest.restored_from)):
            return
        for path in filter(None, (job.config.restore_path, rest.restored_from if rest else None)):
            yield self._inventory.paths.resolve(path)

    def live_store_at(self, home: Location) -> bool:
        """An empty store, or one of another directory with the same job id, shows nothing."""
        return any(
            job.store
            and not job.store.saved
            and job.directory
            and (job.directory == home or SAVEPOINT_DIR.fullmatch(home.name))
            for job in self._lives.jobs_at(home)
        )

    def objection(self, root: Root) -> tuple[str, str] | None:
        home = home_of(root)
        if (
            not self._inventory.covers(root.file)
            or root.file.parent not in self._inventory.listings
        ):
            return "It is not inside a named target", "Name its directory as a target."
        if root.file in self._held:
            return "An HA store holds it", "Let Flink subsume it, or cancel the job."
        if {root.file, root.file.parent} & self._starting:
            return "A job is starting from it", "Wait for that job's first checkpoint."
        ended = self._lives.has_ended(home)
        if not ended and not self.live_store_at(home):
            return "Its job may be running", "Add the job's k8s:// or zk:// target, or --ended."
        least = self._options.min_age if ended else max(self._options.min_age, LEAST_MIN_AGE)
        if self._inventory.now(root.file) - root.modified < least:
            return "It is younger than --min-age", "Wait, or lower --min-age."
        return None
