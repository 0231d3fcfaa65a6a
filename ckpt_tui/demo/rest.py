"""A simulated job's REST replies, with the fields that ckpt-tui reads."""

import random
import time
import uuid
from dataclasses import replace
from typing import Any

from ckpt_tui.demo.job import NAMESPACE, Attempt, SimulatedJob
from ckpt_tui.demo.metadata import operator_id
from ckpt_tui.demo.scenarios import JobSpec, OperatorSpec
from ckpt_tui.model.errors import Missing

TIMEOUT_SECONDS = 600


class SimulatedRest:
    def __init__(self, job: SimulatedJob) -> None:
        self._job = job
        self._outcomes: dict[str, object] = {}

    def get(self, path: str) -> Any:
        job, spec = self._job, self._job.spec
        match path.strip("/").split("/"):
            case ["config"]:
                return {"flink-version": spec.flink}
            case ["jobmanager", "config"]:
                return [{"key": key, "value": value} for key, value in options_of(job).items()]
            case ["jobs", "overview"]:
                started = int(job.started_at * 1000)
                row = {"jid": job.id, "name": spec.name, "state": "RUNNING", "start-time": started}
                return {"jobs": [row]}
            case ["jobs", job.id]:
                return {
                    "vertices": [
                        {"id": operator_id(o.name), "name": o.name} for o in spec.operators
                    ]
                }
            case ["jobs", job.id, "checkpoints", "config"]:
                return {
                    "interval": int(spec.interval * 1000),
                    "timeout": TIMEOUT_SECONDS * 1000,
                    "min_pause": 0,
                }
            case ["jobs", job.id, "checkpoints"]:
                history = [_stats(spec, attempt) for attempt in reversed(_attempts(job))]
                return {"latest": {"completed": _stats(spec, job.retained[-1])}, "history": history}
            case ["jobs", job.id, "checkpoints", "details", id_, "subtasks", vertex]:
                for attempt in _attempts(job):
                    if str(attempt.id) == id_:
                        operator = next(o for o in spec.operators if operator_id(o.name) == vertex)
                        return {"subtasks": _subtasks(spec, operator, attempt)}
            case ["jobs", job.id, "checkpoints", "details", id_]:
                return next(_stats(spec, each) for each in _attempts(job) if str(each.id) == id_)
            case ["jobs", job.id, _, trigger] if trigger in self._outcomes:
                return {"status": {"id": "COMPLETED"}, "operation": self._outcomes[trigger]}
        raise Missing(f"{job.url}{path} answered HTTP 404")

    def post(self, path: str, body: object) -> Any:
        trigger = uuid.uuid4().hex
        self._outcomes[trigger] = (
            {"location": self._job.savepoint(time.time()).uri}
            if path.endswith("savepoints")
            else {"checkpointId": self._job.full_checkpoint(time.time())}
        )
        return {"request-id": trigger}


def options_of(job: SimulatedJob) -> dict[str, str]:
    return {
        "high-availability.type": "kubernetes",
        "kubernetes.cluster-id": job.spec.cluster,
        "kubernetes.namespace": NAMESPACE,
        "execution.checkpointing.dir": job.directory.parent.uri,
        "execution.checkpointing.savepoint-dir": job.savepoint_dir.uri,
        "execution.checkpointing.num-retained": str(job.spec.num_retained),
    }


def _attempts(job: SimulatedJob) -> list[Attempt]:
    """Oldest first."""
    attempts = list(job.attempts.copy())
    if job.spec.incident == "timeouts":
        last = attempts[-1]
        count = int(time.time() - last.at) // TIMEOUT_SECONDS
        attempts += [
            replace(last, id=last.id + n, at=last.at + n * TIMEOUT_SECONDS, completed=False)
            for n in range(1, count + 1)
        ]
    return attempts[-10:]


def _timed_out(spec: JobSpec, attempt: Attempt) -> bool:
    return spec.incident == "timeouts" and not attempt.completed


def _duration_ms(spec: JobSpec, attempt: Attempt) -> int:
    return TIMEOUT_SECONDS * 1000 if _timed_out(spec, attempt) else int(spec.upload_seconds * 3000)


def _subtasks(spec: JobSpec, operator: OperatorSpec, attempt: Attempt) -> list[dict[str, Any]]:
    chance, rows = random.Random(f"{attempt.id} {operator.name}"), list[dict[str, Any]]()
    duration = _duration_ms(spec, attempt)
    for index in range(operator.parallelism):
        delay, alignment, sync = (int(duration * chance.uniform(0.005, 0.04)) for _ in range(3))
        upload = int(
            spec.upload_seconds * (1000 if operator.ssts else 30) * chance.uniform(0.8, 1.2)
        )
        if operator.ssts and index == attempt.id % operator.parallelism:  # the straggler
            upload = duration - delay - alignment - sync
        if _timed_out(spec, attempt):  # the bucket throttles, and a few never finish
            upload = int(duration * chance.uniform(0.5, 0.85))
            if index % 6 == 5:
                rows.append({"index": index})
                continue
        rows.append(
            {
                "index": index,
                "ack_timestamp": int(attempt.at * 1000)
                - duration
                + delay
                + alignment
                + sync
                + upload,
                "state_size": int(min(spec.churn, operator.ssts) * operator.sst_bytes) + 300,
                "start_delay": delay,
                "alignment": {"duration": alignment},
                "checkpoint": {"sync": sync, "async": upload},
            }
        )
    return rows


def _stats(spec: JobSpec, attempt: Attempt) -> dict[str, Any]:
    expired = _timed_out(spec, attempt)
    failure = (
        "Checkpoint expired before completing." if expired else "Failure to finalize checkpoint."
    )
    outcome = (
        {"status": "COMPLETED", "external_path": attempt.folder.uri}
        if attempt.completed
        else {"status": "FAILED", "failure_message": failure}
    )
    return outcome | {
        "id": attempt.id,
        "is_savepoint": False,
        "trigger_timestamp": int(attempt.at * 1000) - _duration_ms(spec, attempt),
        "end_to_end_duration": _duration_ms(spec, attempt),
        "state_size": attempt.state_size,
    }
