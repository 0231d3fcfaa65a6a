"""What a bucket does to its objects by itself."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LifecycleAction:
    """One action of an enabled rule. It has either `days` or a `date`."""

    rule: str
    effect: Literal["expire", "archive", "expire old versions"]
    prefix: str = ""
    days: int | None = None
    date: float | None = None
    larger_than: int = -1
    smaller_than: int | None = None


@dataclass(frozen=True)
class BucketRules:
    versioned: bool = False
    actions: tuple[LifecycleAction, ...] = ()
