import time
from dataclasses import replace

from ckpt_tui.demo.job import NAMESPACE
from tests.compact.stores import lease
from tests.ui.driver import ORDERS, demo


def stop_jobmanager(clients):
    """Its lease runs out, the operator finds it missing, and REST no longer answers."""
    (job,) = clients.jobs
    job.spec = replace(job.spec, incident="lost-ha")  # which has no REST, and renews no lease
    clients.maps.update(
        NAMESPACE,
        f"{job.spec.cluster}-cluster-config-map",
        lambda cluster_map: cluster_map["metadata"].update(annotations=lease(renewed_at=0)),
    )
    for resource in clients.maps.flink_deployments:
        resource["status"]["jobManagerDeploymentStatus"] = "MISSING"


async def test_compacting_rescues_an_overflowing_job():
    async with demo(replace(ORDERS, history=1130), writable=True) as ui:
        (job,) = ui.clients.jobs
        job.advance(time.time() + 12_000)
        await ui.sees("The store is full")
        stuck_at = job.retained[-1].id
        await ui.open("Store")
        await ui.press("c")
        await ui.sees("Compact the HA store of orders/enrich-orders", "and keep 10", "Lasting cure")
        await ui.press("tab", "3", "enter")
        await ui.sees("and keep 3", "--keep=3")
        await ui.confirm()
        await ui.sees("Done: Pack", "which Flink does not read", "3, room for")
        job.advance(time.time() + 14_000)
        assert job.retained[-1].id > stuck_at
        await ui.sees("▲ warning")


async def test_the_report_of_a_plan_is_built_in_the_worker(monkeypatch):
    # It decodes the whole pack. A worker is another process, which this patch does not reach.
    monkeypatch.setattr("ckpt_tui.compact.change.StorePlan.report", None)
    async with demo(ORDERS) as ui:
        await ui.open("Store")
        await ui.press("c")
        await ui.sees("Pack 2 entries", "10 unpacked and 2 packed")


async def test_without_write_it_shows_the_plan_and_the_command():
    async with demo(ORDERS) as ui:
        await ui.open("Store")
        await ui.press("c")
        await ui.sees("Pack 2 entries", "Read-only")
        await ui.press("ctrl+y", "enter", "escape")
        assert ui.app.clipboard.startswith("ckpt-tui compact k8s://demo/orders")
        assert not ui.dashboard.activity.actions
