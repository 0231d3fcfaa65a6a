"""What the tabs share."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from textual.message_pump import MessagePump

from ckpt_tui.model.errors import CkptError
from ckpt_tui.model.job import Job
from ckpt_tui.model.report import Report
from ckpt_tui.monitor.monitor import DashboardCore, Monitor
from ckpt_tui.operations.operation import Operation, Result, Scope, WithReport, run_and_close
from ckpt_tui.runtime.progress import Progress
from ckpt_tui.runtime.worker import Worker, WorkerBug
from ckpt_tui.snapshots.browse import Browser
from ckpt_tui.ui.activity import Action, ActivityPane
from ckpt_tui.ui.background import in_background

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Session:
    _core: DashboardCore
    writable: bool
    activity: ActivityPane
    simulated: bool
    keys: Mapping[str, str]  # for a command's name, the keys that do the same
    jobs: list[Job] = field(default_factory=list)  # all of them, as last shown

    @property
    def monitor(self) -> Monitor:
        return self._core.monitor

    @property
    def scope(self) -> Scope:
        """Everything that the user named when they opened the dashboard."""
        return replace(self._core.scope(), writable=self.writable)

    def browser(self) -> Worker[Browser]:
        """Return a worker process that decodes and searches metadata. The caller closes it."""
        scope = self.scope
        clients = self._core.worker_setup(scope.settings)
        return Worker(partial(Browser, clients, scope.discovery))

    def start(
        self,
        title: str,
        operation: Operation[R],
        ended: Callable[[R | None, Report], object],
        repeatable: bool = True,
    ) -> None:
        """Run an operation as an action in the activity pane.

        `ended` gets its result and its report on the UI thread. The result is None if it failed
        or was cancelled.
        """

        def work(progress: Progress) -> tuple[R, Report]:
            with closing(Worker(self._core.worker_setup(operation.scope.settings))) as worker:
                return worker.run(partial(run_and_close, WithReport(operation)), progress)

        self.activity.start(Action(title, work, ended, repeatable))

    def ask(
        self,
        owner: MessagePump,
        operation: Operation[T],
        done: Callable[[T], object],
        failed: Callable[[CkptError], object],
    ) -> Progress:
        """Run an operation without listing it, as for a dialog's preview.

        `done` or `failed` then runs on the UI thread, unless the work was cancelled.
        """
        progress = Progress()

        def work() -> T:
            with closing(Worker(self._core.worker_setup(operation.scope.settings))) as worker:
                return self.wait_for(worker, partial(run_and_close, operation), progress)

        in_background(
            owner,
            work,
            lambda result: None if progress.cancelled else done(result),
            lambda error: None if progress.cancelled else failed(error),
        )
        return progress

    def wait_for(
        self, worker: Worker[S], work: Callable[[S, Progress], T], progress: Progress
    ) -> T:
        """Run unlisted work, from a background thread. A bug's report goes to the activity pane."""
        try:
            return worker.run(work, progress)
        except WorkerBug as bug:
            self.activity.call_later(self.activity.show_bug, bug)
            raise
