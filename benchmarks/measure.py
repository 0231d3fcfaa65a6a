"""Whole processes, measured from outside. Linux only."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from typing import NamedTuple

CKPT_TUI = [sys.executable, "-m", "ckpt_tui"]
MB = 10**6


class Usage(NamedTuple):
    seconds: float
    cpu: float
    memory: int
    out: bytes = b""


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    value: float
    limit: float | None
    form: str = "{:.2f}"

    @property
    def met(self):
        return self.limit is None or self.value <= self.limit

    def __str__(self):
        verdict = (
            ("", "")
            if self.limit is None
            else (self.form.format(self.limit), "yes" if self.met else "**no**")
        )
        cells = (self.work, self.ours, self.baseline, self.form.format(self.value), *verdict)
        return f"| {' | '.join(cells)} |"


def ratio(work, field, ours, baseline, limit, name=""):
    show = (lambda n: f"{n / MB:,.0f} MB") if field == "memory" else "{:.2f} s".format
    ours, baseline = getattr(ours, field), getattr(baseline, field)
    what = {"seconds": "time", "cpu": "CPU time", "memory": "memory"}[field]
    return Row(
        f"{work}: {what}", show(ours), f"{name} {show(baseline)}".strip(), ours / baseline, limit
    )


def megabytes(work, memory, limit):
    return Row(f"{work}: memory", f"{memory / MB:,.0f} MB", "", memory / MB, limit, "{:,.0f} MB")


def tenfold(work, large, usual):
    return [ratio(f"{work} × 10", f, large, usual, 12, "usual:") for f in ("seconds", "memory")]


# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024
print(*figures, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run(*command, env=None):
    with tempfile.NamedTemporaryFile("r") as figures, tempfile.TemporaryFile() as out:
        measurer = [sys.executable, "-S", "-c", _MEASURER, figures.name, *map(str, command)]
        done = subprocess.run(
            measurer, stdout=out, stderr=subprocess.PIPE, env=os.environ | (env or {})
        )
        out.seek(0)
        printed = out.read()
        assert done.returncode == 0, (done.stderr[-1000:] + printed[-1000:]).decode()
        return Usage(*map(float, figures.read().split()), printed)


def medians(*works, times=3, key=None):
    """Each in turn, so that a busy moment hits all alike."""
    rounds = [[work() for work in works] for _ in range(times)]
    return [sorted(runs, key=key)[times // 2] for runs in zip(*rounds, strict=True)]


class Terminal:
    """A program in a pseudo-terminal."""

    def __init__(self, *command, columns=160, lines=48):
        self._fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
        self.popen = subprocess.Popen(
            [str(part) for part in command],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm-256color"},
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.kill()
        self.popen.wait()
        os.close(self._fd)

    def press(self, keys):
        os.write(self._fd, keys.encode())

    def read(self, seconds, until=None):
        """What it drew in that time, or up to a text."""
        seen, deadline = bytearray(), time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._fd], [], [], left)[0]:
                seen += os.read(self._fd, 2**16)
                if until and until.encode() in seen[-(2**17) :]:
                    return seen
        assert not until, f"no {until!r} in {bytes(seen[-300:])!r}"
        return seen

    @property
    def cpu(self):
        fields = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def memory(self):
        pages = Path(f"/proc/{self.popen.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")

    @property
    def peak_memory(self):
        return peak_memory(self.popen.pid)


def peak_memory(pid):
    """Add up the peaks of a process and of its workers."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
        own = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    except (OSError, IndexError):  # it has just ended
        return 0
    return own + sum(map(peak_memory, " ".join(lists).split()))
