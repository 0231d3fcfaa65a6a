"""A plan that is drawn again as its settings change, and the choice to apply it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from ckpt_tui.model.errors import CkptError
from ckpt_tui.model.report import Report
from ckpt_tui.operations.gate import Apply, Plan, not_named
from ckpt_tui.operations.operation import Operation, Result, WithReport
from ckpt_tui.runtime.progress import Progress
from ckpt_tui.ui.clipboard import copy
from ckpt_tui.ui.content import Span
from ckpt_tui.ui.dialogs.base import Dialog
from ckpt_tui.ui.dialogs.fields import YES, Complaint, Confirmation, Field, Labelled
from ckpt_tui.ui.session import Session
from ckpt_tui.ui.widgets.facts import Facts
from ckpt_tui.ui.widgets.report import ReportView

TYPING_SECONDS = 0.1  # how long to wait for the next key before planning

Planning = Callable[..., Operation[Plan[Result]]]  # takes the value of each field


class PlanDialog(Dialog[Apply[Result] | None]):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,ctrl+y", "copy", "Copy"),
        Binding("enter", "apply", "Confirm"),
        Binding("down,j", "scroll_plan(3)", "Down"),
        Binding("up,k", "scroll_plan(-3)", "Up"),
        Binding("pagedown", "scroll_plan(10)", "Page down"),
        Binding("pageup", "scroll_plan(-10)", "Page up"),
    ]

    def __init__(
        self,
        session: Session,
        verb: str,
        title: str,
        plan: Plan[Result] | Planning,
        fields: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self._session, self._verb = session, verb
        self._source, self._fields = plan, fields or {}
        self.plan: Plan[Result] | None = None
        self._edits = 0  # so that the answer for earlier values is dropped
        self._planning: Progress | None = None
        self._view, self._command = ReportView(Report("Planning…", "")), Facts(0)
        self._settings = [Field(value, classes="setting") for value in self._fields.values()]
        self._word, self._complaint = Confirmation(), Complaint()
        self._frame = self.frame(f"{verb} {title}", "")

    def compose(self) -> ComposeResult:
        with self._frame:
            yield self._view.add_class("body")
            yield self._command.add_class("below")
            yield from map(Labelled, self._fields, self._settings)
            yield self._word
            yield self._complaint

    def on_mount(self) -> None:
        self._view.can_focus = False
        self._offer(self._session.writable)
        self.set_interval(0.5, self._show_progress)
        self._plan_soon()

    def on_unmount(self) -> None:
        self._stop_planning()

    def _stop_planning(self) -> None:
        self._edits += 1
        if self._planning:
            self._planning.cancel()
            self._planning = None

    @on(Input.Changed, ".setting")
    def _plan_soon(self) -> None:
        self._stop_planning()
        if isinstance(self._source, Plan):
            self._show(self._source, self._source.report())
        else:
            self._show(None, Report("Planning…", ""))
            self.set_timer(TYPING_SECONDS, partial(self._start_planning, self._source, self._edits))

    def _start_planning(self, planning: Planning, edits: int) -> None:
        def done(outcome: tuple[Plan[Result] | None, Report]) -> None:
            if edits == self._edits:
                self._planning = None
                self._show(*outcome)

        def failed(error: CkptError) -> None:
            done((None, Report(str(error), "unknown")))

        if edits != self._edits:
            return
        try:
            operation = planning(*(f.value.strip() for f in self._settings))
        except CkptError as error:
            failed(error)
        else:
            self._planning = self._session.ask(self, WithReport(operation), done, failed)

    def _show_progress(self) -> None:
        if self._planning:
            self._view.show(Report(f"Planning… {self._planning.stage}", ""))

    def _show(self, plan: Plan[Result] | None, report: Report) -> None:
        self.plan = plan
        self._view.show(report)
        self._complaint.say("")
        if not plan:
            self._command.show([])
            return
        lines = Span(_why_not_here(plan), "warning"), Span(plan.command, "command")
        self._command.show([("", each) for each in lines if each.text])
        self._word.ask_for(plan.must_type or YES)
        self._offer(_can_apply(plan))
        if plan.reach and plan.reach.folders:
            self._frame.name_it(f"{self._verb} {', '.join(map(str, plan.reach.folders))}")

    def _offer(self, possible: bool) -> None:
        """Show the field for the word, or hide it. Some field has the focus, if there is one."""
        self._word.display = possible
        keys = "Enter confirms, " * possible + "Tab moves, " * (possible and bool(self._settings))
        self._frame.border_subtitle = f"{keys}↑↓ scroll, ^y copies, Esc cancels"
        if self.focused not in self._settings:
            self.set_focus(self._word.field if possible else next(iter(self._settings), None))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input in self._settings and self._word.display:
            self.set_focus(self._word.field)
        else:
            self.action_apply()

    def action_apply(self) -> None:
        if not self.plan:
            self._complaint.say("There is no plan to confirm yet.")
        elif not _can_apply(self.plan):
            self._complaint.say("Nothing can be applied here. Esc closes this.")
        elif objection := self._word.objection:
            self._complaint.say(objection)
            self._word.field.select_all()
        else:
            self.dismiss(Apply(self.plan))

    def action_copy(self) -> None:
        copy(self, self.plan.command if self.plan else "")

    def action_scroll_plan(self, lines: int) -> None:
        self._view.scroll_relative(y=lines, animate=False)


def _can_apply(plan: Plan[Result]) -> bool:
    return plan.reach is not None and not _why_not_here(plan)


def _why_not_here(plan: Plan[Result]) -> str:
    """Say why the gate would refuse the plan, in words that lead up to its command."""
    if not plan.scope.writable:
        return "Read-only: open with --write, or run:"
    cause = not_named(plan.scope, plan.reach) if plan.reach else None
    if cause is None:
        return ""
    return str(cause) if cause.advice else f"{cause.text}, so run:"
