"""A saved plan to clean. It can only narrow what a fresh plan deletes, so it is safe to edit."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict

from ckpt_tui.formats.json_stream import iter_json, iter_members
from ckpt_tui.formats.stored.versioned import envelope, format_errors, require_envelope
from ckpt_tui.model.cleaning import CleanOptions, Deletions
from ckpt_tui.model.location import Location, PathMap, Splitter

VERSION = 3


@dataclass(frozen=True)
class SavedPlan:
    targets: tuple[str, ...]
    maps: tuple[str, ...]
    kube_context: str | None
    options: CleanOptions
    delete: Deletions
    context: str | None = None  # since version 2
    folders: tuple[Location, ...] = ()  # since version 3: empty ones, and those of expired runs


class DeletionJson(TypedDict):
    path: str
    size: int
    reason: str


def deletions_json(deletions: Deletions) -> Iterator[DeletionJson]:
    start_of = cache(lambda folder: str(folder.child("")))
    for folder, name, size, reason in deletions.rows():
        yield {"path": start_of(folder) + name, "size": size, "reason": reason}


def encode_plan(plan: SavedPlan) -> Iterator[bytes]:
    options = plan.options
    fields = {
        "targets": plan.targets,
        "maps": plan.maps,
        "kube_context": plan.kube_context,
        "context": plan.context,
        "min_age_s": options.min_age,
        "ended": options.ended,
        "ended_before_s": options.ended_before,
        "retire": [place.uri for place in options.retire],
        "retire_ended": options.retire_ended,
        "also": [place.uri for place in options.also],
        "listings": [place.uri for place in options.listings],
        "hold_s": options.hold or 0,
        "retire_leaked": options.retire_leaked,
        "folders": [place.uri for place in plan.folders],
        "delete": deletions_json(plan.delete),
    }
    return map(str.encode, iter_json(envelope("plan", VERSION) | fields))


def decode_plan(chunks: Iterable[bytes]) -> SavedPlan:
    """Decode a plan as it is read, since its text takes four times the memory of its list."""
    with format_errors("plan"):
        fields: dict[str, Any] = {
            key: _deletions(value) if key == "delete" else value
            for key, value in iter_members(chunks, long="delete")
        }
        require_envelope("plan", VERSION, fields)
        if isinstance(fields["delete"], Exception):
            raise fields["delete"]
        before = fields["ended_before_s"]
        options = CleanOptions(
            _seconds(fields["min_age_s"]),
            _texts(fields["ended"]),
            None if before is None else _seconds(before),
            tuple(map(Location.parse, _texts(fields["retire"]))),
            fields["retire_ended"] is True,
            tuple(map(Location.parse, _texts(fields["also"]))),
            tuple(map(Location.parse, _texts(fields.get("listings", [])))),
            _seconds(fields["hold_s"] if fields["version"] >= 3 else 0),
            fields.get("retire_leaked") is True,
        )
        targets, maps = _texts(fields["targets"]), _texts(fields["maps"])
        names = (
            str(name) if name else None for name in (fields["kube_context"], fields.get("context"))
        )
        kube_context, context = names
        folders = tuple(map(Location.parse, _texts(fields.get("folders", []))))
        return SavedPlan(targets, maps, kube_context, options, fields["delete"], context, folders)


def _deletions(items: object) -> Deletions | Exception:
    """Return the list, or what is wrong with it. A later version's list may differ, and where an
    editor has sorted the keys, the version comes after the list."""
    deletions, split = Deletions(), Splitter(PathMap())
    if not isinstance(items, Iterator):
        return TypeError()
    for item in items:
        try:
            deletions.add(*split(item["path"]), int(item["size"]), str(item["reason"]))
        except Exception as error:
            deque(items, maxlen=0)  # reads on to the next key
            return error
    return deletions


def _texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise TypeError
    return tuple(value)


def _seconds(value: float) -> float:
    if not value >= 0:  # which NaN is not, and it would pass every test of age
        raise ValueError
    return float(value)
