"""Reads the rules of the buckets that a snapshot's files are in."""

import time
from collections.abc import Collection, Iterable

from ckpt_tui.analysis.lifecycle import Expiry, expiries, expiry_findings, versioning_findings
from ckpt_tui.analysis.tree import resolve
from ckpt_tui.analysis.verdict import Verification
from ckpt_tui.model.errors import SourceError
from ckpt_tui.model.files import FileInfo, Listing
from ckpt_tui.model.finding import Finding
from ckpt_tui.model.location import Location
from ckpt_tui.survey.files import FileCheck

_ASK = "Ask for s3:GetLifecycleConfiguration and s3:GetBucketVersioning."


def expiries_of(
    check: FileCheck, files: Iterable[Location], lasting: Collection[Location] | None = None
) -> list[Expiry]:
    """With no `lasting`, all of them are. Raises if a bucket's rules cannot be read."""
    buckets: dict[Location, list[Location]] = {}
    for file in files:
        buckets.setdefault(Location(file.scheme, file.authority, "/"), []).append(file)
    found: list[Expiry] = []
    for bucket, inside in buckets.items():
        if (rules := check.world.storage.rules(bucket)).actions:
            stored = _stored(check, inside)
            found += expiries(rules, stored, stored if lasting is None else lasting)
    return found


def _stored(check: FileCheck, files: list[Location]) -> dict[Location, FileInfo]:
    listed = ((file, check.listing(file.parent)) for file in files)
    return {
        file: listing.files[file.name]
        for file, listing in listed
        if isinstance(listing, Listing) and file.name in listing.files
    }


def bucket_findings(check: FileCheck, checked: Verification, running: bool) -> list[Finding]:
    if not (snapshot := checked.snapshot):
        return []
    world, lasting = check.world, None
    try:
        rules = world.storage.rules(snapshot.folder)
        if running and rules.actions and checked.metadata:
            streams = (use.stream for use in checked.metadata.iter_files())
            reused = (s for s in streams if s.role == "shared")
            lasting = {resolve(stream, snapshot.folder, world.paths) for stream in reused}
        found = expiries_of(check, (*checked.needs, snapshot.metadata), lasting)
    except SourceError as error:
        cause = f"The bucket's lifecycle rules were not checked. {error.cause}."
        return [Finding("info", "bucket-unchecked", cause, _ASK)]
    notice = world.settings.thresholds.lifecycle_notice
    return [
        *expiry_findings(found, time.time(), notice),
        *versioning_findings(rules, snapshot.folder.parent),
    ]
