"""Requests to the Kubernetes API server, as plain JSON.

The client's typed models take a second to import and more to build from a full ConfigMap, so
only its configuration, authentication and transport are used.
"""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from kubernetes import client
from kubernetes.watch.watch import iter_resp_lines
from urllib3.exceptions import HTTPError

from ckpt_tui.model.errors import Conflict, Denied, Missing, SourceError
from ckpt_tui.model.rest import REST_PORT, Service
from ckpt_tui.model.secrets import masked
from ckpt_tui.sources.kube import Expired, Forbidden, Resource, ResourceList
from ckpt_tui.sources.kube_config import load_kube_config
from ckpt_tui.sources.meter import Meter
from ckpt_tui.sources.network import plain_cause
from ckpt_tui.sources.rest import MAX_REPLY_BYTES, RestApi, decoded_reply

CONNECT_SECONDS = 5
READ_SECONDS = 20
# Each watch that ends on time proves that the connection is alive, however quiet the store is.
WATCH_SECONDS = 5
PAGE_SIZE = 100


_DEPLOYMENTS = "/apis/flink.apache.org/v1beta1"


def _path(api: str, namespace: str | None, kind: str) -> str:
    return f"{api}/namespaces/{namespace}/{kind}" if namespace else f"{api}/{kind}"


def config_maps_path(namespace: str | None) -> str:
    return _path("/api/v1", namespace, "configmaps")


class KubernetesApi:
    def __init__(self, context: str | None, meter: Meter) -> None:
        self._context, self._meter = context, meter
        self._log_in()

    def _log_in(self) -> None:
        loaded = load_kube_config(self._context)
        self.server, self.in_cluster = str(loaded.settings.host), loaded.in_cluster
        self._own_namespace = loaded.namespace
        self._client = client.ApiClient(loaded.settings)
        self._logged_out = False

    def namespaces(self) -> Sequence[str]:
        try:
            return [each["metadata"]["name"] for each in self._list("/api/v1/namespaces", {}).items]
        except Forbidden:
            return [self._own_namespace]

    def deployments(self, namespace: str | None, name: str | None) -> Sequence[Resource]:
        query = {"fieldSelector": f"metadata.name={name}"} if name else {}
        try:
            return self._list(_path(_DEPLOYMENTS, namespace, "flinkdeployments"), query).items
        except Missing:  # the operator is not installed
            return []

    def list(self, namespace: str | None, labels: str) -> ResourceList:
        return self._list(config_maps_path(namespace), {"labelSelector": labels})

    def _list(self, path: str, selection: Mapping[str, str]) -> ResourceList:
        items: list[Resource] = []
        query = {**selection, "limit": PAGE_SIZE}
        while True:
            with self.request("GET", path, query) as response:
                skew = _clock_skew(response.headers.get("Date"))
                page = json.loads(response.data)
                items += page["items"]
                if not (token := page["metadata"].get("continue")):
                    return ResourceList(items, page["metadata"]["resourceVersion"], skew)
            query["continue"] = token

    def watch(
        self, namespace: str | None, labels: str, version: str
    ) -> Iterator[tuple[str, Resource]]:
        query = {
            "labelSelector": labels,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        path = config_maps_path(namespace)
        with self.request("GET", path, query, patience=2 * WATCH_SECONDS) as response:
            for line in filter(None, iter_resp_lines(response)):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise self.failure(event["object"].get("code"), event["object"].get("message"))
                yield event["type"], event["object"]

    def patch(self, namespace: str, name: str, operations: Sequence[Resource]) -> None:
        path = f"{config_maps_path(namespace)}/{name}"
        with self.request("PATCH", path, {}, [*operations], "application/json-patch+json") as reply:
            reply.read()

    def proxy(self, service: Service, url: str) -> RestApi:
        return _ServiceProxy(self, service, url)

    @contextmanager
    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        body: object = None,
        content_type: str = "application/json",
        patience: float = READ_SECONDS,
        any_status: bool = False,
    ) -> Iterator[Any]:
        if self._logged_out:  # the user, or the plugin, may have a new token by now
            self._log_in()
        self._meter.request("kubernetes")
        try:
            request = self._client.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Accept": "application/json", "Content-Type": content_type},
                body=body,
                auth_settings=["BearerToken"],
            )
            timeout = (CONNECT_SECONDS, patience)
            response = self._client.call_api(*request, _request_timeout=timeout).response
            try:
                if response.status >= 300 and not any_status:
                    raise self.failure(response.status, _message(response.data))
                yield response
            finally:
                response.close()
        except (HTTPError, OSError, client.ApiException) as error:
            raise SourceError(
                f"Cannot reach Kubernetes at {self.server}: {plain_cause(error)}",
                "Check the network and --kube-context.",
            ) from None
        except (ValueError, KeyError, TypeError):
            raise SourceError(f"{self.server} did not answer as Kubernetes does") from None

    def failure(self, status: int, message: str) -> SourceError:
        if status == 410:
            return Expired(message)
        if status == 409 or (status == 422 and "Too long" not in message):
            return Conflict(f"Kubernetes refused the change: {message}")
        if status == 404:
            return Missing(f"Kubernetes has no such object: {message}")
        if status == 401:
            self._logged_out = True
            return Denied(f"Kubernetes at {self.server} refused the credentials", "Log in again.")
        if status == 403:
            return Forbidden(f"Kubernetes denied access: {message}", "Ask for that permission.")
        return SourceError(f"Kubernetes answered {status}: {message}")


class _ServiceProxy:
    """A JobManager's REST API, through the API server."""

    def __init__(self, api: KubernetesApi, service: Service, url: str) -> None:
        parts = urlsplit(url)
        self._api, self._name = api, f"service {service.namespace}/{service.name}"
        # By number: only Flink's own services call the port "rest".
        port = f"{parts.scheme}:{service.name}:{parts.port or REST_PORT}"
        self._prefix = f"{_path('/api/v1', service.namespace, 'services')}/{port}/proxy"

    def get(self, path: str) -> Any:
        return self._request("GET", path, None)

    def post(self, path: str, body: object) -> Any:
        return self._request("POST", path, body)

    def _request(self, method: str, path: str, body: object) -> Any:
        with self._api.request(method, self._prefix + path, {}, body, any_status=True) as response:
            status, data = response.status, response.read(MAX_REPLY_BYTES + 1)
        if status >= 300 and re.search(rb'"kind":\s*"Status"', data):  # from the API server itself
            failure = self._api.failure(status, _message(data))
            raise SourceError(f"Cannot reach {self._name}. {failure.cause}", failure.next_step)
        return decoded_reply(self._name + path, status, data)


def _message(body: bytes) -> str:
    try:
        return masked(str(json.loads(body)["message"]))[:300]
    except (ValueError, KeyError, TypeError):
        return "no reason given"


def _clock_skew(date: str | None) -> float:
    """Leases are judged by the cluster's clock, since a laptop's may be minutes off."""
    return parsedate_to_datetime(date).timestamp() - time.time() if date else 0.0
