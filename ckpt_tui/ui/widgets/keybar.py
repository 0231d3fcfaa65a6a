"""The keys that work just now. Textual's Footer mounts a widget for each, at every focus change."""

from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget


class KeyBar(Widget):
    DEFAULT_CSS = "KeyBar { dock: bottom; height: 1; background: $panel; text-wrap: nowrap; }"

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        shown: dict[str, Binding] = {}
        for active in self.screen.active_bindings.values():
            if active.binding.show:
                shown.setdefault(active.binding.action, active.binding)
        keys = [(self.app.get_key_display(each), each.description) for each in shown.values()]
        gap = "  " if sum(len(key + what) + 3 for key, what in keys) <= self.size.width else " "
        return Content(" ") + Content(gap).join(
            Content.assemble((key, "bold $text-accent"), f" {what}") for key, what in keys
        )
