import threading
from contextlib import closing, contextmanager
from dataclasses import replace

from ckpt_tui.demo.scenarios import JOBS
from ckpt_tui.demo.world import TARGET, DemoWorld
from ckpt_tui.model.errors import SourceError
from tests.lab.watching import watching


@contextmanager
def demo():
    with closing(DemoWorld([replace(JOBS[1], history=10, interval=1000)], running=False)) as world:
        yield world


def test_the_stores_size_does_not_wait_for_its_pointer_files(monkeypatch):
    with demo() as world:
        gate, listing = threading.Event(), world.disk.listing
        monkeypatch.setattr(world.disk, "listing", lambda *a: gate.wait() and listing(*a))
        with watching(world, TARGET) as watch:
            early = watch.until(lambda a: a.job.store)
            assert (early.vitals.capacity.entries, early.job.followed) == (10, {})
            gate.set()
            watch.until(lambda a: len(a.job.followed) == 10)
            assert len(watch.monitor.history.trends(watch.latest).metadata_size) == 10


def test_a_lost_source_keeps_its_values_is_not_ok_and_comes_back(monkeypatch):
    def refuse(*arguments):
        raise SourceError("Cannot reach it")

    with demo() as world, watching(world, TARGET) as watch:
        watch.until(lambda a: a.health == "ok")
        with monkeypatch.context() as outage:
            outage.setattr(world.maps, "watch", refuse)
            outage.setattr(world.maps, "list", refuse)
            lost = watch.until(lambda a: a.health == "unknown")
            assert len(lost.job.store.entries) == 10
            assert "Cannot reach it. Its values are" in lost.findings[0].message
        watch.until(lambda a: a.health == "ok")
