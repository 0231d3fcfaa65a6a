import shlex
import sys

import click

from ckpt_tui.actions.access import Access
from ckpt_tui.model.errors import Refused
from ckpt_tui.model.text import printable
from ckpt_tui.sources.world import World


def confirm(world: World, question: str, yes: bool) -> Access:
    access = Access(world, writable=world.settings.write is not False)
    access.require_writable()
    if yes:
        return access
    if sys.stdin is None or not sys.stdin.isatty():
        command = shlex.join(["ckpt-tui", *click.get_current_context().meta["arguments"], "--yes"])
        raise Refused("There is no terminal to ask on", f"To go ahead: {command}")
    try:
        click.confirm(f"{printable(question)} Go ahead?", abort=True, err=True)
    except click.Abort:
        raise Refused("Nothing was changed") from None
    return access
