"""Keeps a survey fresh, and publishes what follows from it."""

import random
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ckpt_tui.analysis.health import Assessment, assess, worst_first
from ckpt_tui.model.errors import Cancelled
from ckpt_tui.model.job import Job
from ckpt_tui.model.progress import Progress
from ckpt_tui.model.rest import RestAddress
from ckpt_tui.model.threads import spawn
from ckpt_tui.monitor.history import History
from ckpt_tui.monitor.scheduler import Scheduler
from ckpt_tui.survey.probes import Deployments, Folders, Pointers, Probe, Soundness, Timelines
from ckpt_tui.survey.survey import SMALL_FLEET, Survey
from ckpt_tui.survey.targets import PathTarget

POLL_SECONDS = 1.0
# The rest are counted in polls.
MAX_BACKOFF = 15
# In a fleet, a job that is not on screen is read less often.
MAX_IN_A_FLEET = 45  # well inside the minute of grace that a late checkpoint gets
MAX_IF_IT_CAN_WAIT = 180
# Work rests for so many times as long as it took: little while the user waits, else a lot.
EAGER_REST, CALM_REST = 4, 250
LONGEST_REST = 10
RECORDED_JOBS = 3  # each costs its JobManager a request for every vertex and checkpoint


@dataclass(frozen=True)
class View:
    jobs: tuple[Assessment, ...]  # worst first
    at: float
    requests: int = 0  # this tool's own, so far


class Monitor:
    def __init__(self, survey: Survey, poll_seconds: float = POLL_SECONDS) -> None:
        self.survey = survey
        self.history = History(survey.world)
        self._poll_seconds = poll_seconds
        self._scheduler = Scheduler(self._poll)
        self._failures: dict[Probe, int] = {}  # in a row, for each source that has been read
        self._fleet = 0
        self._awaited: set[Probe] = set()  # the user has just asked for these
        self._backed: set[Probe] = set()  # REST of clusters whose every job's store is read
        self._news = threading.Event()  # something that the user should not have to wait for
        self._stopped = threading.Event()
        self._bug: Exception | None = None

    def start(
        self, publish: Callable[[View], object], crash: Callable[[Exception], object]
    ) -> None:
        """Both are called from another thread. After `crash`, nothing more is published."""
        spawn("scheduler", self._scheduler.run)
        spawn("monitor", lambda: self._publish_forever(publish, crash))

    def refresh(self) -> None:
        self._awaited = {*self.survey.focus, *self.survey.targets}
        self._scheduler.hurry()
        self._scheduler.hurry(set(self._awaited))
        self._news.set()

    def focus(self, job: Job) -> None:
        """This job is on screen, so it is read at the full pace."""
        probes: set[Probe] = {Folders(job.key), Soundness(job.key), Timelines(job.key)}
        probes |= {Pointers(job.store.id)} if job.store else set()
        probes |= {job.rest_address} if job.rest_address else set()
        new, self.survey.focus = probes - self.survey.focus, probes
        if new and self._fleet > SMALL_FLEET:
            self._awaited = set(new)
            self._scheduler.hurry(new)

    def record_timings(self, job: Job) -> None:
        """Of each subtask in this job's checkpoints, and in those of the last few before it."""
        others = (key for key in self.survey.timed if key != job.key)
        self.survey.timed = [job.key, *others][:RECORDED_JOBS]
        self._news.set()

    def stop(self) -> None:
        self._stopped.set()
        self._news.set()
        self._scheduler.stop()

    def _publish_forever(
        self, publish: Callable[[View], object], crash: Callable[[Exception], object]
    ) -> None:
        poll = self._poll_seconds
        try:
            while not self._stopped.is_set():
                self._news.clear()
                began = time.thread_time()
                if self._bug:
                    raise self._bug
                publish(self._view())
                busy = time.thread_time() - began
                self._stopped.wait(max(poll / 4, EAGER_REST * busy))
                self._news.wait(max(poll * 3 / 4, min(CALM_REST * busy, LONGEST_REST * poll)))
        except Exception as bug:  # a frozen screen that looks healthy would be far worse
            crash(bug)
        finally:
            self._keep_to({})

    def _view(self) -> View:
        readings, now, world = self.survey.readings(), time.time(), self.survey.world
        jobs = self.survey.jobs(readings)
        self._fleet = len(jobs)
        served = [(job.rest_address, bool(job.store and job.snapshots)) for job in jobs]
        self._backed = {at for at, stored in served if at and stored}
        self._backed -= {at for at, stored in served if at and not stored}
        self._keep_to(readings.by_probe)
        if any(
            job.snapshots and job.checking and Soundness(job.key) not in readings.by_probe
            for job in jobs
        ):
            self._news.set()  # its dry-run starts with the next view
        assessments = worst_first(assess(job, now, world.settings) for job in jobs)
        self.history.record(assessments)
        return View(tuple(assessments), now, sum(world.meter.counts.values()))

    def _keep_to(self, wanted: Collection[Probe]) -> None:
        for probe in self._scheduler.keep_to(wanted):
            self._failures.pop(probe, None)
            self.survey.forget(probe)

    def _poll(self, probe: Probe, progress: Progress) -> float:
        began, cpu, before = time.monotonic(), time.thread_time(), self._failures.get(probe)
        try:
            failed = self.survey.read(probe, progress).error is not None
        except Cancelled:
            raise
        except Exception as bug:
            self._bug, failed = bug, True
        failures = self._failures[probe] = (before or 0) + 1 if failed else 0
        if before is None or bool(before) != failed or probe in self._awaited or self._bug:
            self._awaited.discard(probe)
            self._news.set()
        usual = self._polls_between(probe) * self._poll_seconds
        if failed:
            return max(usual, min(2 ** min(failures, 10), MAX_BACKOFF) * self._poll_seconds)
        # The first read connects and fills caches, so it earns no rest.
        if before is None:
            return usual
        rest = max(EAGER_REST * (time.monotonic() - began), CALM_REST * (time.thread_time() - cpu))
        return max(usual, min(rest, LONGEST_REST * self._poll_seconds))

    def _polls_between(self, probe: Probe) -> float:
        """Requests to a JobManager or to S3 cost someone else time or money."""
        polls = {RestAddress: 2, Folders: 15, Deployments: 15}.get(type(probe), 1)
        if isinstance(probe, PathTarget):
            polls = 2 if probe.location.scheme == "file" else 15
        crowd = self._fleet / SMALL_FLEET
        if crowd <= 1 or probe in self.survey.focus or probe in self.survey.targets:
            return polls
        # A late checkpoint shows in the pointer files, so where those are read the rest can wait.
        can_wait = probe in self._backed or isinstance(probe, Folders | Soundness | Deployments)
        most = MAX_IF_IT_CAN_WAIT if can_wait else MAX_IN_A_FLEET
        # Uneven, so that a fleet's reads do not stay in step.
        return max(polls, min(4 * polls * crowd, most) * random.uniform(0.7, 1))
