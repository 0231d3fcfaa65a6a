"""Reads roots, and follows a busy job until it has read one that was current."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap

from ckpt_tui.analysis.applications import signature_of
from ckpt_tui.analysis.cleaning.inventory import Root
from ckpt_tui.analysis.cleaning.named import Lineage, NamedFiles
from ckpt_tui.analysis.references import Need, iter_needs, iter_pointer_needs
from ckpt_tui.formats.cursor import CutOff
from ckpt_tui.formats.pointer import decode_pointer
from ckpt_tui.model.errors import CkptError, Missing, SourceError
from ckpt_tui.model.layout import METADATA, checkpoint_id
from ckpt_tui.model.location import Location
from ckpt_tui.model.progress import Progress
from ckpt_tui.model.store import Entry
from ckpt_tui.model.threads import parallel
from ckpt_tui.sources.storage import load
from ckpt_tui.sources.world import World
from ckpt_tui.survey.metadata import read_metadata

MAX_PASSES = 20
IN_PROGRESS = "._metadata.inprogress."


class RootReader:
    def __init__(self, world: World, progress: Progress) -> None:
        self.roots: dict[Location, Root] = {}
        self.named = NamedFiles()
        self._lineages = defaultdict[Location, Lineage](Lineage)
        self._world, self._progress, self._lock = world, progress, threading.Lock()

    def read_snapshot(self, file: Location) -> bool:
        """False if it is not there."""
        if file in self.roots:
            return True
        world, modified = self._world, 0.0
        self._progress.advance()
        try:
            modified = world.storage.stat(file).modified
            metadata = read_metadata(world.storage, file, self._progress.quiet())
        except Missing:
            return False
        except CkptError as error:
            if file.name.startswith(IN_PROGRESS) and isinstance(error, CutOff):
                return False  # never committed, so nothing can have been restored from it
            self.roots[file] = Root(file, file, modified=modified or math.inf, error=error.cause)
            return True
        self.roots[file] = Root(
            file,
            file,
            self._numbered(
                file, iter_needs(metadata, file.parent, world.paths, self._progress.check)
            ),
            frozenset(world.paths.resolve(each.path) for each in metadata.iter_directories()),
            modified,
            signature_of(metadata),
            protects_only=file.name.startswith(IN_PROGRESS),
        )
        return True

    def read_pointer(self, file: Location, entry: Entry | None, protects_only: bool) -> None:
        """Raises, since what an unreadable one means depends on whose it is."""
        if file not in self.roots:
            self._progress.advance()
            resolve = self._world.paths.resolve
            pointer = decode_pointer(load(self._world.storage, file), self._progress.check)
            metadata = resolve(pointer.head.metadata_path)
            files = self._numbered(metadata, iter_pointer_needs(pointer, self._world.paths))
            # Its own folder is among its directories, but is not kept whole.
            folders = frozenset(map(resolve, pointer.directories)) - {metadata.parent}
            self.roots[file] = Root(
                file,
                metadata,
                files,
                folders,
                pointer.head.completed_at or 0,
                entry=entry,
                protects_only=protects_only,
            )

    def read_job(self, job_dir: Location) -> None:
        """Reads at least one checkpoint that was the job's newest at some time during the call.

        That one names every old file that a later one can. Checkpoints come in rising order, so
        asking in rising order cannot step over the newest, unless new folders appear meanwhile.
        """
        unread = self._unread(job_dir)
        parallel(self.read_snapshot, unread, 4)
        asked: set[Location] | None = None
        for _ in range(MAX_PASSES):
            unread = self._unread(job_dir)
            if not unread or (asked is not None and asked.issuperset(unread)):
                return
            # Any that is there now has completed since the first look.
            if any([self.read_snapshot(file) for file in unread]):  # noqa: C419
                return
            asked = set(unread)
        raise SourceError(f"The checkpoints in {job_dir} are subsumed faster than they can be read")

    def _unread(self, job_dir: Location) -> list[Location]:
        names = self._world.storage.listing(job_dir, self._progress.check).folders
        ids = {job_dir / name: checkpoint_id(job_dir / name) for name in names}
        ordered = sorted((id_, folder / METADATA) for folder, id_ in ids.items() if id_ is not None)
        return [file for _, file in ordered if file not in self.roots]

    def demote(self, roots: Iterable[Root]) -> None:
        for root in roots:
            self.roots[root.file] = replace(root, protects_only=True)

    def _numbered(self, metadata: Location, needs: Iterable[Need]) -> Iterable[int]:
        with self._lock:
            return self._lineages[metadata.parent.parent].add(starmap(self.named.add, needs))
