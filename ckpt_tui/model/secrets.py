"""Secrets in free text, such as an exception that Flink or a server passes on."""

import os
import re

from ckpt_tui.model.text import without_credentials

MASK = "******"
_SECRET_NAME = r"(?:pass(?:word|wd)|secret|token|api.?key|a(?:ccess|ccount).?key|signature|\bsig)"
_ASSIGNED = re.compile(
    rf"""({_SECRET_NAME}[\w.-]{{0,80}}\\?["']?(?: ?= ?|: ?(?=\\?["'])|(?<!Exception): (?=\S+$))"""
    r"""|\b(?:Bearer|Basic) )(?:\\?"[^"]*"|'[^']*'|[^\s&;,]+)""",
    re.IGNORECASE | re.MULTILINE,
)
_SECRET_VARIABLE = re.compile(rf"{_SECRET_NAME}(?!.*_(?:FILE|PATH|DIR|URI)$)", re.IGNORECASE)
_SHORTEST = 8  # a shorter value would match ordinary words


def masked(text: str) -> str:
    """Not for paths, which must stay whole to be of use."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST and value in text and _SECRET_VARIABLE.search(name):
            text = text.replace(value, MASK)
    return _ASSIGNED.sub(rf"\1{MASK}", without_credentials(text))
