import re
from dataclasses import dataclass
from typing import Literal

Severity = Literal["critical", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("critical", "warning", "info")


@dataclass(frozen=True)
class Finding:
    severity: Severity
    code: str
    message: str
    next_step: str


def command_in(next_step: str) -> str | None:
    """A next step ends with its command, or quotes it."""
    found = re.search(r"`(ckpt-tui [^`]+)`|(ckpt-tui [^`]+)$", next_step)
    return found and (found[1] or found[2])
