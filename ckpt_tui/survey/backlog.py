"""A job's deletion backlog, from one listing of its directory."""

import time
from collections import deque

from ckpt_tui.analysis.backlog import retained_ids, trend, waiting
from ckpt_tui.model.job import Backlog, Job
from ckpt_tui.model.layout import checkpoint_id
from ckpt_tui.model.progress import Progress
from ckpt_tui.model.threads import parallel
from ckpt_tui.sources.storage import Storage

MEASURED_PER_READ = 100
SAMPLES = 20


class BacklogReader:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._folders: dict[int, tuple[int, int, float | None]] = {}  # files, bytes, oldest
        self._history: deque[tuple[float, float]] = deque(maxlen=SAMPLES)

    def read(self, job: Job | None, progress: Progress) -> Backlog | None:
        if not job or not (directory := job.directory) or not (retained := retained_ids(job)):
            return None
        names = self._storage.listing(directory, progress.check).folders
        if not (
            listed := {
                id_ for name in names if (id_ := checkpoint_id(directory / name)) is not None
            }
        ):
            return None
        ids = waiting(listed, retained)

        def measure(id_: int) -> tuple[int, int, float | None]:
            files = self._storage.listing(directory / f"chk-{id_}", progress.check).files.values()
            return (
                len(files),
                sum(f.size for f in files),
                min((f.modified for f in files), default=None),
            )

        self._folders = {id_: self._folders[id_] for id_ in ids if id_ in self._folders}
        new = [id_ for id_ in ids if id_ not in self._folders][:MEASURED_PER_READ]
        self._folders |= zip(new, parallel(measure, new), strict=True)
        self._history.append((time.time(), len(ids)))
        counts = [count for _, count in self._history]
        measured = self._folders.values()
        return Backlog(
            checkpoints=len(ids),
            measured=len(measured),
            files=sum(files for files, _, _ in measured),
            size=sum(size for _, size, _ in measured),
            oldest_at=min((at for _, _, at in measured if at), default=None),
            trend=trend(job, ids, counts),
            history=tuple(self._history),
        )
