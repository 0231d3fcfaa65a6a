"""Whether a job has ended. Only the user or REST can say so, and signs of life overrule both."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from ckpt_tui.analysis.cleaning.inventory import Inventory, Root
from ckpt_tui.model import text
from ckpt_tui.model.cleaning import CleanOptions, Refusal
from ckpt_tui.model.job import Job
from ckpt_tui.model.layout import CHECKPOINT_DIR, JOB_ID, SAVEPOINT_DIR, job_directory
from ckpt_tui.model.location import Location


def home_of(root: Root) -> Location:
    """What stands for a snapshot's job: its job's directory, or else its own folder."""
    folder = root.metadata.parent
    return folder.parent if CHECKPOINT_DIR.fullmatch(folder.name) else folder


def _id_prefix(home: Location) -> str | None:
    if SAVEPOINT_DIR.fullmatch(home.name):
        return home.name.split("-")[1]
    return home.name if JOB_ID.fullmatch(home.name) else None


class Lives:
    def __init__(self, inventory: Inventory, options: CleanOptions) -> None:
        self._inventory, self._options = inventory, options
        self._roots: dict[Location, list[Root]] = defaultdict(list)
        for root in inventory.roots:
            if root.is_metadata:
                self._roots[home_of(root)].append(root)
        self._last_write: dict[Location, float] = defaultdict(float)
        for folder, listing in inventory.listings.items():
            if listing.files and (job_dir := job_directory(folder)):
                times = (info.modified for _, info in listing.files.items())
                # An old listing cannot show that nothing has been written since.
                newest = math.inf if folder in inventory.imported else max(times)
                self._last_write[job_dir] = max(self._last_write[job_dir], newest)
        # Both are asked for each stored file.
        self.has_ended, self.jobs_at = cache(self._has_ended), cache(self._jobs_at)

    def _jobs_at(self, home: Location) -> list[Job]:
        """Every job that may be the one. For protection, a matching id is enough."""
        prefix = _id_prefix(home)
        return [
            job
            for job in self._inventory.jobs
            if job.directory == home or (prefix and (job.job_id or "").startswith(prefix))
        ]

    def snapshots_at(self, home: Location) -> list[Root]:
        """With those of the same job id elsewhere: a changelog's folder has none of its own."""
        prefix = _id_prefix(home) or "?"
        homes = [
            h
            for h in self._roots
            if h == home or (JOB_ID.fullmatch(h.name) and h.name.startswith(prefix))
        ]
        return [root for each in homes for root in self._roots[each]]

    def _has_ended(self, home: Location) -> bool:
        jobs = self.jobs_at(home)
        reported = any(j.live_rest and j.live_rest.ended and j.directory == home for j in jobs)
        claimed = self._named(home) or self._long_silent(home) or reported
        return claimed and self._sign_of_life(home) is None

    def _named(self, home: Location) -> bool:
        said = self._options.ended
        if SAVEPOINT_DIR.fullmatch(home.name):  # it ends with the job that took it
            ids = (each.rpartition("/")[2] for each in said)
            return home.uri in said or any(id_.startswith(_id_prefix(home) or "?") for id_ in ids)
        return home.uri in said or home.name in said

    def _long_silent(self, home: Location) -> bool:
        if self._options.ended_before is None:
            return False
        last = max(
            (root.modified for root in self.snapshots_at(home)), default=self._last_write[home]
        )
        return self._inventory.now(home) - last > self._options.ended_before

    def _sign_of_life(self, home: Location) -> str | None:
        for job in self.jobs_at(home):
            if job.store and job.store.leader_live is True:
                return f"it has a live leader in {job.store.id.target}"
            if job.rest and not job.rest.ended:
                return f"REST says that it is {job.rest.state}"
        now = self._inventory.now(home)
        for root in self.snapshots_at(home):
            if now - root.modified < self._options.min_age:
                return f"{root.file} is only {text.age(root.modified, now)} old, under --min-age"
        return None

    def contradictions(self) -> Iterator[Refusal]:
        """What --ended said, but is not so."""
        homes = {*self._roots, *self._last_write}
        for home in sorted(homes):
            named = {home.uri, home.name}.intersection(self._options.ended)
            if named and (sign := self._sign_of_life(home)):
                yield Refusal(str(home), f"It has not ended: {sign}", "Leave out --ended for it.")
        known = {name for home in homes for name in (home.uri, home.name)}
        for said in self._options.ended:
            if said not in known and not any(said.startswith(_id_prefix(h) or "?") for h in homes):
                yield Refusal(
                    said, "--ended names no job that was scanned", "Check the id or the path."
                )
