"""Scanning, verifying and deleting, on MinIO."""

import json
import re
import sys
from operator import attrgetter

import requests

from benchmarks.lab import JOB, MOST_OBJECTS, uuids
from benchmarks.latency import delayed
from benchmarks.measure import CKPT_TUI, Row, medians, megabytes, ratio, run, tenfold
from tests.lab.servers import BIN

ENDED = ("--ended", JOB, "--min-age=0s")
_HEAD_EACH = """
import boto3, sys, time
client, keys = boto3.client("s3"), sys.argv[2:]
began = time.perf_counter()
for key in keys:
    client.head_object(Bucket=sys.argv[1], Key=key)
print((time.perf_counter() - began) / len(keys))
"""


def _bucket(job):
    return job.split("/")[2]


def plan_of(job, orphans):
    usage = run(*CKPT_TUI, "clean", job, *ENDED, "--json")
    assert usage.out.count(b'"reason"') == orphans
    return usage


def plan(lab):
    """Half of the objects are live, and half are orphans."""
    work, job = "`clean` plan, 200,000 objects", lab.checkpoint_on_s3(200_000, 100_000)

    def rclones():
        usage = run(BIN / "rclone", "lsf", "--format=pst", "--use-server-modtime", lab.remote(job))
        assert usage.out.count(b"\n") == 200_000
        return usage

    planned, listed = medians(lambda: plan_of(job, 100_000), rclones, key=attrgetter("cpu"))
    yield ratio(work, "cpu", planned, listed, 1, "rclone, only listing:")
    if lab.tenfold:
        sizes = MOST_OBJECTS // 10, MOST_OBJECTS
        usual, large = (plan_of(lab.checkpoint_on_s3(n, n // 2), n // 2) for n in sizes)
        yield from tenfold("`clean` plan, 100,000 objects", large, usual)


def verify(lab):
    def ours(count):
        job = lab.checkpoint_on_s3(count, count)
        usage = run(*CKPT_TUI, "verify", f"{job}/chk-1", "--json", env=slow)
        assert json.loads(usage.out)["files"] == count
        return job, usage

    with delayed(lab.minio.port, 0.02) as port:
        work = "`verify`, 10,000 files, 20 ms a request"
        slow = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
        job, usual = ours(10_000)
        # All of them would take over four minutes.
        sample = [f"{JOB}/shared/{name}" for name in uuids(10_000, 10_000)[:500]]
        each = float(run(sys.executable, "-c", _HEAD_EACH, _bucket(job), *sample, env=slow).out)
        heads = usual._replace(seconds=10_000 * each)
        row = ratio(work, "seconds", usual, heads, 1 / 50, "a HEAD each, scaled from 500:")
        yield row._replace(form="{:.3f}")
        if lab.tenfold:
            yield from tenfold(work, ours(100_000)[1], usual)


def delete(lab):
    """The calls are as MinIO counted them."""

    def calls():
        metrics = requests.get(f"{lab.minio.url}/minio/metrics/v3/api/requests", timeout=60).text
        return sum(
            map(
                float, re.findall(r'^minio_api_requests_total{name="Delete.*} (\S+)', metrics, re.M)
            )
        )

    def clean(count):
        job, saved = lab.checkpoint_on_s3(count + 1, 1), lab.folder / f"plan-{count}.json"
        planned, before = run(*CKPT_TUI, "clean", job, *ENDED, "--save", saved), calls()
        applied = run(*CKPT_TUI, "clean", "--plan", saved, "--apply", "--yes")
        assert len(lab.minio.keys(_bucket(job))) == 2
        return applied._replace(memory=max(planned.memory, applied.memory)), calls() - before

    work, (usual, count) = "Deleting 100,000 objects", clean(100_000)
    assert count
    yield Row(
        f"{work}: calls", f"{count:.0f}", "one each: 100,000", count / 100_000, 1 / 500, "{:.4f}"
    )
    yield megabytes(f"{work} by a saved plan", usual.memory, 250)
    if lab.tenfold:
        large = clean(1_000_000)[0]
        yield megabytes("Deleting 1,000,000 objects by a saved plan", large.memory, 250)
        yield ratio(f"{work} × 10", "cpu", large, usual, 12, "usual:")
