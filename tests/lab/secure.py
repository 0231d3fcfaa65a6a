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


class MinioUser:
    def __init__(self, minio, folder, policy):
        self.key, self.secret = f"user{secrets.token_hex(4)}", secrets.token_hex(16)
        self._minio, self._folder = minio, folder
        self._admin("user", "add", "lab", self.key, self.secret)
        self.set_policy(policy)
        self._admin("policy", "attach", "lab", self.key, f"--user={self.key}")

    def set_policy(self, policy):
        (file := self._folder / "policy.json").write_text(json.dumps(policy))
        self._admin("policy", "create", "lab", self.key, file)

    def _admin(self, *words):
        root = f"//lab:{self._minio.env['AWS_SECRET_ACCESS_KEY']}@"
        env = os.environ | {"MC_HOST_lab": self._minio.url.replace("//", root)}
        command = [BIN / "mc", f"--config-dir={self._folder}/mc", "admin", *words]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
