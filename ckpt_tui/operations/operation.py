"""An operation is frozen, picklable data: what the user named, and their options.

The command line runs one inline, and the dashboard runs it in a worker process.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from ckpt_tui.discovery.targets import PathTarget, Target
from ckpt_tui.model.command import Aim
from ckpt_tui.model.exit_code import Exit
from ckpt_tui.model.location import Location
from ckpt_tui.model.report import Report
from ckpt_tui.model.settings import Settings
from ckpt_tui.runtime.progress import Progress

# The dashboard has a scope before its first frame, which must not wait for these imports.
if TYPE_CHECKING:
    from ckpt_tui.discovery.engine import Discovery
    from ckpt_tui.sources.clients import Clients

R = TypeVar("R", covariant=True)


@dataclass(frozen=True)
class Scope:
    """What the user named, and how it is reached. Only the core may narrow it."""

    targets: tuple[Target, ...]
    settings: Settings
    follow: bool = True  # whether what the targets name is read too
    writable: bool = False

    @property
    def places(self) -> list[Location]:
        """The targets that are files or folders."""
        return [target.location for target in self.targets if isinstance(target, PathTarget)]

    def connect(self) -> "Clients":
        """Return new clients, which the caller closes."""
        from ckpt_tui.sources.clients import Clients

        return Clients(self.settings)

    def discovery(self, clients: "Clients") -> "Discovery":
        from ckpt_tui.discovery.engine import Discovery

        return Discovery(clients, self.targets, self.follow)


class Result(Protocol):
    """What an operation found or did. It is picklable too."""

    @property
    def exit_code(self) -> Exit: ...

    def report(self) -> Report: ...

    def json(self) -> Mapping[str, object]:
        """Return the fields that docs/commands.md promises, as a TypedDict."""


class Operation(Protocol[R]):
    @property
    def scope(self) -> Scope: ...

    def words(self) -> Sequence[object]:
        """Return the command, its targets and its own options, as they would be typed."""

    def run(self, clients: "Clients", progress: Progress) -> R: ...


Reported = TypeVar("Reported", bound=Result)


@dataclass(frozen=True)
class WithReport(Generic[Reported]):
    """Runs an operation and builds its report, which for a large plan is heavy work too."""

    operation: Operation[Reported]

    @property
    def scope(self) -> Scope:
        return self.operation.scope

    def words(self) -> Sequence[object]:
        return self.operation.words()

    def run(self, clients: "Clients", progress: Progress) -> tuple[Reported, Report]:
        result = self.operation.run(clients, progress)
        return result, result.report()


def run_and_close(operation: Operation[R], clients: "Clients", progress: Progress) -> R:
    """Run an operation in a worker process, whose clients serve no other."""
    with closing(clients):
        return operation.run(clients, progress)


def command_line(operation: Operation[object], *more: str) -> str:
    """Return a command that does the same, with every option that aims it."""
    words = [*operation.words(), *more]
    if not operation.scope.follow:
        words.append("--no-follow")
    return Aim.of(operation.scope.settings).command(*words)
