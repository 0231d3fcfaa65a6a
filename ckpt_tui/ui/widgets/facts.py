"""Names beside values that wrap."""

import textwrap
from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from ckpt_tui.model.text import printable
from ckpt_tui.ui.content import Span, line, lines

Fact = tuple[Span | str, Span | str]


class Facts(Widget):
    DEFAULT_CSS = "Facts { height: auto; }"

    def __init__(self, label_width: int = 13, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False  # it has none, and looking for them is a third of each repaint
        self._label_width = label_width
        self._facts: Sequence[Fact] = ()
        self._wrapped: dict[int, list[Content]] = {}  # for the last width

    def show(self, facts: Sequence[Fact]) -> None:
        if facts != self._facts:
            width = self.size.width
            height = len(self._lines(width))
            self._facts, self._wrapped = facts, {}
            # A layout redraws the whole screen, and mostly only an age has changed.
            self.refresh(layout=not width or len(self._lines(width)) != height)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return lines(self._lines(self.size.width))

    def _lines(self, width: int) -> list[Content]:
        if width not in self._wrapped:
            self._wrapped = {width: self._wrap(width)}
        return self._wrapped[width]

    def _wrap(self, width: int) -> list[Content]:
        result = []
        for label, value in self._facts:
            name = Span(label, "muted") if isinstance(label, str) else label
            text, tone = Span(value) if isinstance(value, str) else value
            room = max(10, width - self._label_width - 1)
            parts = textwrap.wrap(printable(text), room, break_on_hyphens=False) or [""]
            for number, part in enumerate(parts):
                shown = ("" if number else name.text).ljust(self._label_width)
                result.append(line(Span(shown, name.tone), " ", Span(part, tone)))
        return result
