"""A page of ListObjectsV2. botocore's general parser would be most of the cost of a scan."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote_plus
from xml.etree import ElementTree

from ckpt_tui.formats.lifecycle import ARCHIVE_CLASSES

SLICE_BYTES = 2**15


@dataclass(frozen=True)
class Page:
    objects: list[tuple[str, int, float, bool]]  # key, size, time, and whether it is archived
    prefixes: list[str]
    truncated: bool
    token: str | None


def decode_page(body: bytes, check: Callable[[], None] = lambda: None) -> Page | None:
    """None unless it is a whole page."""
    try:
        root = _parse(body, check)
        space, brace, name = root.tag.rpartition("}")
        space += brace
        truncated = root.findtext(space + "IsTruncated")
        if name != "ListBucketResult" or truncated not in ("true", "false"):
            return None
        decode = unquote_plus if root.findtext(space + "EncodingType") == "url" else str
        key, size, time, class_ = (
            space + tag for tag in ("Key", "Size", "LastModified", "StorageClass")
        )
        objects = [
            (
                decode(item.findtext(key, "")),
                int(item.findtext(size, "")),
                datetime.fromisoformat(item.findtext(time, "")).timestamp(),
                item.findtext(class_)
                in ARCHIVE_CLASSES,  # whether it was restored, only HEAD shows
            )
            for item in root.findall(space + "Contents")
        ]
        folders = root.findall(space + "CommonPrefixes")
        prefixes = [decode(item.findtext(space + "Prefix", "")) for item in folders]
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    if not all(key for key, *_ in objects):
        return None
    return Page(
        objects, prefixes, truncated == "true", root.findtext(space + "NextContinuationToken")
    )


def _parse(body: bytes, check: Callable[[], None]) -> ElementTree.Element:
    """In slices, since no other thread runs while the parser does."""
    parser = ElementTree.XMLParser()
    for at in range(0, len(body), SLICE_BYTES):
        check()
        parser.feed(body[at : at + SLICE_BYTES])
    root: ElementTree.Element = parser.close()
    return root
