import click

from ckpt_tui.cli.options import json_option
from ckpt_tui.cli.output import show, show_json, tell
from ckpt_tui.sources.settings import config_file, read_contexts


@click.command()
@json_option
def contexts(as_json: bool) -> None:
    """Check the config file, and list its contexts.

    A star marks the default one.

    Example: ckpt-tui contexts
    """
    found = read_contexts()
    if as_json:
        listed = [{"name": n, "targets": each.targets} for n, each in found.by_name.items()]
        show_json({"file": str(config_file()), "default": found.default, "contexts": listed})
        return
    tell(f"{config_file()}{'' if found.by_name else ' has no contexts'}")
    for name, each in found.by_name.items():
        mode = {True: " (write)", False: " (read-only)", None: ""}[each.write]
        show(f"{'*' if name == found.default else ' '} {name}{mode}: {' '.join(each.targets)}")
