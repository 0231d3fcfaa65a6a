"""Reads from ZooKeeper, with timeouts and plain errors. It creates no node."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from kazoo.client import KazooClient
from kazoo.exceptions import AuthFailedError, KazooException, NoAuthError, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError

from ckpt_tui.model.errors import Denied, SourceError
from ckpt_tui.model.settings import Login
from ckpt_tui.model.threads import spawn
from ckpt_tui.sources.meter import Meter
from ckpt_tui.sources.settings import secret, tls_files

CONNECT_SECONDS = 5
REPLY_SECONDS = 10
PIPELINE = 500

# kazoo logs every attempt to reconnect, which would land on top of the dashboard.
logging.getLogger("kazoo").addHandler(logging.NullHandler())


class Node(NamedTuple):
    data: bytes
    children: int
    created: int  # the zxid, which tells a node from a later one of the same name
    version: int


class ZkClient:
    def __init__(self, hosts: str, login: Login, meter: Meter) -> None:
        self.hosts, self._login, self._meter = hosts, login, meter
        self._lock = threading.Lock()
        self._kazoo: Any = None

    def children(self, path: str) -> list[str]:
        """Empty if the node does not exist."""
        return self.children_of([path])[0] or []

    def children_of(self, paths: Sequence[str]) -> list[list[str] | None]:
        return self._pipelined(paths, lambda kazoo, path: kazoo.get_children_async(path))

    def node(self, path: str) -> Node | None:
        return self.nodes([path])[0]

    def nodes(self, paths: Sequence[str]) -> list[Node | None]:
        replies = self._pipelined(paths, lambda kazoo, path: kazoo.get_async(path))
        return [reply and _node(*reply) for reply in replies]

    def close(self) -> None:
        kazoo, self._kazoo = self._kazoo, None
        if kazoo:
            spawn("zk-close", lambda: _stop(kazoo))

    @contextmanager
    def session(self, path: str) -> Iterator[Any]:
        try:
            self._meter.request("zookeeper")
            yield self._connected()
        except (NoAuthError, AuthFailedError):
            raise Denied(
                f"ZooKeeper denied access to {path}", "Check its ACL, and the login for it."
            ) from None
        except (KazooException, KazooTimeoutError, OSError) as error:
            self.close()  # the next call starts a new session
            cause = "no answer" if isinstance(error, KazooTimeoutError) else type(error).__name__
            raise SourceError(
                f"Cannot reach ZooKeeper at {self.hosts}: {cause}",
                "Check the host, the port and TLS.",
            ) from None

    def _pipelined(self, paths: Sequence[str], send: Callable[[Any, str], Any]) -> list[Any]:
        replies = []
        for start in range(0, len(paths), PIPELINE):
            with self.session(paths[start]) as kazoo:
                pending: list[Any] = []
                for path in paths[start : start + PIPELINE]:
                    if pending:  # the session has counted the first
                        self._meter.request("zookeeper")
                    pending.append(send(kazoo, path))
                for sent in pending:
                    try:
                        replies.append(sent.get(timeout=REPLY_SECONDS))
                    except NoNodeError:
                        replies.append(None)
        return replies

    def _connected(self) -> Any:
        with self._lock:
            if self._kazoo and not self._kazoo.connected:
                self.close()
            if (kazoo := self._kazoo) is None:
                kazoo = self._kazoo = self._new_client()
                # Not start(): on a timeout it waits for its threads, for as long as they hang.
                if not kazoo.start_async().wait(CONNECT_SECONDS):
                    raise KazooTimeoutError
            return kazoo

    def _new_client(self) -> Any:
        login, (ca, certificate, key) = self._login, tls_files(self._login)
        digest = f"{login.user}:{secret(login.password, login.password_file) or ''}"
        return KazooClient(
            self.hosts,
            timeout=REPLY_SECONDS,
            auth_data=[("digest", digest)] if login.user else None,
            use_ssl=bool(login.tls or ca or certificate),
            check_hostname=True,
            ca=ca,
            certfile=certificate,
            keyfile=key,
        )


def _node(data: bytes | None, stat: Any) -> Node:
    return Node(data or b"", stat.numChildren, stat.czxid, stat.version)


def _stop(kazoo: Any) -> None:
    kazoo.stop()
    kazoo.close()
