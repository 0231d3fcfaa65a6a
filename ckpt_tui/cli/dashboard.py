"""Opening the dashboard. Textual is imported only here, and only then."""

import os
import sys
from contextlib import closing

import click

from ckpt_tui.cli.options import json_option, targets_argument, with_survey, write_option
from ckpt_tui.cli.output import Exit
from ckpt_tui.cli.status import report_status
from ckpt_tui.model.errors import UsageError
from ckpt_tui.monitor.monitor import Monitor
from ckpt_tui.survey.survey import Survey


@click.command()
@targets_argument()
@write_option("Allow the actions that change things.")
@json_option
@with_survey
def dashboard(survey: Survey, as_json: bool) -> Exit:
    """Open the dashboard. This is the default command.

    With --json, print what `status --json` prints.

    Example: ckpt-tui k8s://default/orders --map file:/flink-data=/mnt/flink-data
    """
    return (
        report_status(survey, as_json)
        if as_json
        else _open(survey, bool(survey.world.settings.write))
    )


@click.command()
@json_option
def demo(as_json: bool) -> Exit:
    """Open the dashboard on a simulated cluster.

    Example: ckpt-tui demo
    """
    from ckpt_tui.demo.world import TARGETS, DemoWorld

    with closing(DemoWorld()) as world:
        survey = Survey(world, TARGETS)
        return report_status(survey, as_json) if as_json else _open(survey, True, simulated=True)


def _open(survey: Survey, write: bool, simulated: bool = False) -> Exit:
    _claim_terminal()
    from ckpt_tui.ui.app import Dashboard

    monitor = Monitor(Survey(survey.world, survey.targets, survey.follow, live=True))
    app = Dashboard(monitor, write, simulated)
    sys.setswitchinterval(
        0.001
    )  # a key crosses three threads, and each waits this long for its turn
    app.run()
    monitor.history.write()
    return Exit.UNKNOWN if app.return_code else Exit.FINE


def _claim_terminal() -> None:
    """After a target was piped in, the keys still come from the terminal."""
    try:
        if not sys.stdout.isatty():
            raise OSError
        if not os.isatty(0):
            os.dup2(os.open("/dev/tty", os.O_RDWR), 0)
    except OSError:
        raise UsageError(
            "The dashboard needs a terminal", "In a script, use: ckpt-tui status"
        ) from None
