"""A fake NameNode and DataNode. Where Hadoop is installed, it runs the same tests."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from ckpt_tui.model.location import Location

OWNER = "flink"


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()  # without a Content-Length, the body ends when the connection does


def as_json(status, document):
    return Reply(status, json.dumps(document).encode(), (("Content-Type", "application/json"),))


def remote_exception(status, name):
    return as_json(status, {"RemoteException": {"exception": name, "message": "no"}})


class WebServer:
    """`answer` turns a path and a query into a Reply."""

    def __init__(self, answer):
        self.answer, self.requests = answer, []
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append((self.path, self.headers))
                url = urlsplit(self.path)
                reply = server.answer(unquote(url.path), dict(parse_qsl(url.query)))
                self.send_response(reply.status)
                for header in reply.headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else reply.body)

            do_HEAD = do_GET

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class FakeHdfs(WebServer):
    def __init__(self, folder=None, standby=False):
        super().__init__(self._answer)
        self.env = {"HADOOP_USER_NAME": OWNER}
        self._standby, self._files = standby, {}

    def new_root(self):
        return Location("webhdfs", self.address, f"/{secrets.token_hex(4)}")

    def put(self, file, data):
        self._files[file.path] = data

    def _answer(self, url, query):
        path = url.partition("/webhdfs/v1")[2]
        prefix = path.rstrip("/") + "/"
        below = {
            name[len(prefix) :].split("/")[0] for name in self._files if name.startswith(prefix)
        }
        if self._standby:
            return remote_exception(403, "StandbyException")
        if query.get("user.name") != OWNER:
            return remote_exception(403, "AccessControlException")
        if path not in self._files and not below:
            return remote_exception(404, "FileNotFoundException")
        if query["op"] == "GETFILESTATUS":
            return as_json(200, {"FileStatus": self._status(path, "")})
        if query["op"] == "LISTSTATUS":
            statuses = [self._status(prefix + n, n) for n in below] or [self._status(path, "")]
            return as_json(200, {"FileStatuses": {"FileStatus": statuses}})
        if not url.startswith("/data-node/"):
            return Reply(307, b"", (("Location", self._data_node_url(url, query)),))
        return Reply(200, self._files[path][: int(query.get("length", 2**62))])

    def _data_node_url(self, url, query):
        return f"http://{self.address}/data-node{quote(url)}?{urlencode(query)}"

    def _status(self, path, suffix):
        return {
            "pathSuffix": suffix,
            "type": "FILE" if path in self._files else "DIRECTORY",
            "length": len(self._files.get(path, b"")),
            "modificationTime": int(time.time() * 1000),
        }
