"""The contract of a live HA store."""

from typing import Protocol

from ckpt_tui.model.config import Deployment
from ckpt_tui.model.store import Store


class HaSource(Protocol):
    clusters: tuple[Deployment, ...]  # the configs that lay beside the stores last time

    def read(self) -> tuple[Store, ...]:
        """Every job's store as it is now, with nothing taken from a cache."""

    def poll(self) -> tuple[Store, ...]:
        """The same, cheap enough to repeat every second, and a moment behind at most."""

    def close(self) -> None: ...
