"""The real program in a pseudo-terminal: from its start, or from a key, to the bytes it draws."""

import shutil
import statistics
import sys
import time

from benchmarks.lab import JOB, metadata_naming
from benchmarks.measure import CKPT_TUI, Row, Terminal, Usage, medians, ratio, tenfold

_EMPTY = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Starting")
Empty().run()
"""
# Notes the longest gap between two ticks of a 5 ms timer on the UI thread.
_TICKING = """
import asyncio, sys, time
from ckpt_tui.cli.main import main
from ckpt_tui.ui.app import CkptApp
log = open(sys.argv.pop(1), "w", buffering=1)
async def tick():
    while True:
        began = time.perf_counter()
        await asyncio.sleep(0.005)
        if (gap := time.perf_counter() - began - 0.005) > 0.01:
            print(began, gap, file=log)
CkptApp.on_load = lambda app: setattr(app, "ticker", asyncio.create_task(tick()))
main()
"""
OTHER, KEY_GAP = "e" * 32, 0.15
SETTLE = 0.5


def _first_frame(*command, until="Starting"):
    began = time.perf_counter()
    with Terminal(*command) as ui:
        ui.read(60, until=until)
        return Usage(time.perf_counter() - began, 0, ui.memory)


def first_frame(lab):
    def ours(operators):
        return _first_frame(*CKPT_TUI, lab.big_metadata("incremental", operators, 200, 500))

    job = lab.big_metadata("incremental", 10, 200, 500)
    usual, empty, listed = medians(
        lambda: ours(10),
        lambda: _first_frame(sys.executable, "-c", _EMPTY),
        lambda: _first_frame(*CKPT_TUI, job, until="Directory"),
        times=9,
    )
    yield ratio("First frame", "seconds", usual, empty, 1.5, "an empty Textual app:")
    yield ratio(
        "First job listed, with every tab ready", "seconds", listed, empty, None, "the same:"
    )
    if lab.tenfold:
        lab.big_metadata("incremental", 100, 200, 500)
        yield from tenfold("First frame", *medians(lambda: ours(100)), usual)


class _Typist:
    """Steps between two jobs, and waits each time for the Overview to show the other's id."""

    def __init__(self, ui):
        self._ui, self.peeks = ui, []

    def latencies(self, done, peek=""):
        """`peek` is a key that is pressed now and then, and not timed."""
        found, drawn = [], bytearray()
        while not done(drawn, found):
            for key, answer in (("]", OTHER), ("[", f" {JOB}")):
                began = time.perf_counter()
                self._ui.press(key)
                drawn += self._ui.read(60, until=answer)
                found.append(time.perf_counter() - began)
                drawn += self._ui.read(KEY_GAP)
            if peek and not len(found) % 10:
                began = time.perf_counter()
                for key in (peek, "1"):
                    self._ui.press(key)
                    drawn += self._ui.read(SETTLE)
                self.peeks.append((began, time.perf_counter()))
        return found


def _p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def _during(lab, work, target, keys, ending, peek=""):
    log, other = lab.folder / "stalls", lab.folder / "zzz"
    (other / OTHER / "chk-1").mkdir(parents=True, exist_ok=True)
    (other / OTHER / "chk-1/_metadata").write_bytes(metadata_naming({}))
    with Terminal(sys.executable, "-c", _TICKING, log, target, other, "--no-follow") as ui:
        ui.read(120, until="eeeeeeee")
        ui.read(120, until=JOB[:8] + " ")
        ui.press("g")
        ui.read(SETTLE)
        typist = _Typist(ui)
        idle = _p95(typist.latencies(lambda _, found: len(found) >= 64)[4:])
        for key in keys:
            ui.press(key)
            ui.read(SETTLE)
        ui.press("1")
        ui.read(SETTLE)
        began = time.perf_counter()
        busy = typist.latencies(lambda drawn, _: ending.encode() in drawn, peek)
        ended = time.perf_counter()
    stalls = (map(float, line.split()) for line in log.read_text().splitlines())
    stall = 1000 * max(
        (
            gap
            for at, gap in stalls
            if began <= at <= ended and not any(a <= at <= b for a, b in typist.peeks)
        ),
        default=0,
    )
    assert len(busy) >= 10, f"{work} was over after {len(busy)} keys"
    ours = f"{1000 * _p95(busy):.0f} ms over {len(busy)} keys"
    yield Row(
        f"Key to repaint, {work}: 95th percentile",
        ours,
        f"idle: {1000 * idle:.0f} ms",
        _p95(busy) / idle,
        3,
    )
    yield Row(
        f"Key to repaint, {work}: longest stall", f"{stall:.0f} ms", "", stall, 100, "{:.0f} ms"
    )


def keys(lab):
    for scale in (1, 10) if lab.tenfold else (1,):
        handles, objects, files = 10**6 * scale, 200_000 * scale, 5000 * scale
        big = lab.big_metadata("incremental", 10 * scale, 200, 500).parent.parent
        search = ("3", "/", "no such file\r")
        yield from _during(lab, f"searching {handles:,} handles", big, search, "0 found", peek="3")
        job = lab.checkpoint_on_s3(objects, objects // 2)
        yield from _during(
            lab, f"scanning {objects:,} objects", job, ("5", "s", "\r"), "Nothing to delete"
        )
        job, dest = lab.checkpoint_on_s3(files, files, 2**15), lab.folder / "copy"
        yield from _during(
            lab, f"fetching {files:,} files", job, ("6", "f", f"{dest}\r"), "Fetched"
        )
        shutil.rmtree(dest)
