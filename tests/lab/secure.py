"""Servers that ask who is calling."""

import json
import os
import secrets
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kazoo.client import KazooClient

from tests.lab.process import SMALL_JVM, Process, free_port
from tests.lab.servers import BIN, JARS, ZK_JARS, ZooKeeper

_NETTY = (
    "buffer codec common handler resolver transport"
    " transport-native-epoll transport-native-unix-common"
)


@contextmanager
def guarded(answer, authorization=None, certificate=None, client_ca=None):
    """A web server. Its `seen` holds each request's Authorization header, or None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append(given := self.headers["Authorization"])
            status, body = answer(self.path) if authorization in (None, given) else (401, b"")
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            if status == 302:
                self.send_header("Location", body.decode())
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            if client_ca:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client_ca)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.seen = []
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class TlsZooKeeper(ZooKeeper):
    """`secure_hosts` demands a client certificate. `client` uses the plain port."""

    def __init__(self, folder, authority):
        self.port, secure = free_port(), free_port()
        self.hosts, self.secure_hosts = (f"127.0.0.1:{port}" for port in (self.port, secure))
        settings = {
            "dataDir": folder,
            "clientPort": self.port,
            "clientPortAddress": "127.0.0.1",
            "secureClientPort": secure,
            "secureClientPortAddress": "127.0.0.1",
            "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
            "ssl.keyStore.location": authority.issue("zookeeper"),
            "ssl.trustStore.location": authority.file,
            "ssl.trustStore.type": "PEM",
            "forceSync": "no",
            "admin.enableServer": "false",
        }
        (folder / "zoo.cfg").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        jars = (*ZK_JARS, *(f"netty-{name}" for name in _NETTY.split()))
        classpath = ":".join(str(JARS / f"{jar}.jar") for jar in jars)
        main = "org.apache.zookeeper.server.ZooKeeperServerMain"
        options = ["-Xmx256m", *SMALL_JVM, "-Dzookeeper.jmx.log4j.disable=true", "-cp", classpath]
        self.process = Process(["java", *options, main, folder / "zoo.cfg"], folder / "zk.log")
        self.process.wait_until(
            lambda: self.serving() and not socket.create_connection(("127.0.0.1", secure)).close()
        )
        self.client = KazooClient(self.hosts, timeout=60)
        self.client.start(60)


def minio_user(minio, folder, policy):
    """A new user with this IAM policy, as its key id and its secret."""
    name, secret = f"user{secrets.token_hex(4)}", secrets.token_hex(16)
    root = f"lab:{minio.env['AWS_SECRET_ACCESS_KEY']}@"
    env = os.environ | {"MC_HOST_lab": minio.url.replace("//", f"//{root}")}
    (file := folder / f"{name}.json").write_text(json.dumps(policy))
    for words in (
        ("user", "add", "lab", name, secret),
        ("policy", "create", "lab", name, file),
        ("policy", "attach", "lab", name, f"--user={name}"),
    ):
        command = [BIN / "mc", f"--config-dir={folder}/mc", "admin", *words]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return name, secret
