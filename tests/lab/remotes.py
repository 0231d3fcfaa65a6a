"""Optional servers for HDFS, Azure and Google Cloud Storage. See docs/storage.md."""

import base64
import os
import secrets
import shutil
import socket
import subprocess
from urllib.parse import quote

import pytest
import requests

from ckpt_tui.model.location import Location
from tests.lab.process import SMALL_JVM, Process, free_port
from tests.lab.webhdfs import OWNER


def _start(program, options, port, folder):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    process = Process([program, *options], folder / f"{program}.log")
    process.wait_until(lambda: socket.create_connection(("127.0.0.1", port), 5).close() is None)
    return process


class Hadoop:
    def __init__(self, folder, standby=False):
        if not (jars := os.environ.get("LAB_HADOOP_CLASSPATH")):
            pytest.skip("needs LAB_HADOOP_CLASSPATH")
        self.address, self.env = f"127.0.0.1:{free_port()}", {"HADOOP_USER_NAME": OWNER}
        self._configure(folder, standby)
        java = ["java", "-Xmx256m", *SMALL_JVM, "-Dfile.encoding=UTF-8", "-cp", f"{folder}:{jars}"]
        java += ["--add-opens=java.base/java.lang=ALL-UNNAMED", f"-Dhadoop.log.dir={folder}"]
        name_node = [*java, "org.apache.hadoop.hdfs.server.namenode.NameNode"]
        data_node = [*java, "org.apache.hadoop.hdfs.server.datanode.DataNode"]
        env = os.environ | self.env
        subprocess.run([*name_node, "-format", "-force"], env=env, check=True, capture_output=True)
        self._processes = [Process(name_node, folder / "namenode.log", env)]
        if not standby:
            self._processes.append(Process(data_node, folder / "datanode.log", env))
        try:
            self._processes[-1].wait_until(self._in_standby if standby else self._writable)
        except BaseException:
            self.stop()
            raise

    def _configure(self, folder, standby):
        rpc = f"127.0.0.1:{free_port()}"
        settings = {
            "fs.defaultFS": f"hdfs://{rpc}",
            "hadoop.tmp.dir": folder,
            "dfs.replication": 1,
            "dfs.namenode.resource.du.reserved": 0,
            "dfs.namenode.http-address": self.address,
            "dfs.datanode.hostname": "127.0.0.1",
            "dfs.datanode.address": f"127.0.0.1:{free_port()}",
            "dfs.datanode.ipc.address": f"127.0.0.1:{free_port()}",
            "dfs.datanode.http.address": f"127.0.0.1:{free_port()}",
        }
        if standby:  # which is how each NameNode of a pair starts
            settings |= {
                "dfs.nameservices": "ns",
                "dfs.ha.namenodes.ns": "a,b",
                "dfs.ha.namenode.id": "a",
                "dfs.namenode.shared.edits.dir": f"file://{folder}/edits",
                "dfs.namenode.rpc-address.ns.a": rpc,
                "dfs.namenode.http-address.ns.a": self.address,
                "dfs.namenode.rpc-address.ns.b": f"127.0.0.1:{free_port()}",
                "dfs.namenode.http-address.ns.b": f"127.0.0.1:{free_port()}",
            }
        rows = (
            f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()
        )
        (folder / "hdfs-site.xml").write_text(f"<configuration>{''.join(rows)}</configuration>")
        for name in ("hdfs", "datanode", "static"):  # it will not start without its web pages
            (folder / "webapps" / name).mkdir(parents=True)

    def _in_standby(self):
        return "Standby" in self._ask("GET", "/", "GETFILESTATUS").text

    def _writable(self):
        return self._ask("PUT", f"/{secrets.token_hex(4)}", "CREATE").status_code == 307

    def _ask(self, method, path, operation, **query):
        url = f"http://{self.address}/webhdfs/v1{quote(path)}"
        query |= {"op": operation, "user.name": OWNER}
        return requests.request(method, url, params=query, timeout=60, allow_redirects=False)

    def new_root(self):
        path = f"/{secrets.token_hex(4)}"
        self._ask("PUT", path, "MKDIRS", permission="700").raise_for_status()
        return Location("webhdfs", self.address, path)

    def put(self, file, data):
        plain = (file.parent / secrets.token_hex(8)).path  # a DataNode may decode a "%" twice
        url = self._ask("PUT", plain, "CREATE").headers["Location"]
        requests.put(url, data, timeout=60).raise_for_status()
        assert self._ask("PUT", plain, "RENAME", destination=file.path).json()["boolean"]

    def stop(self):
        for process in self._processes:
            process.kill()


class Azurite:
    def __init__(self, folder):
        pytest.importorskip("adlfs")
        from azure.storage.blob import BlobServiceClient

        port, key = free_port(), base64.b64encode(secrets.token_bytes(32)).decode()
        self.endpoint = f"http://127.0.0.1:{port}/lab"
        connection = f"AccountName=lab;AccountKey={key};BlobEndpoint={self.endpoint}"
        self.env = {"AZURE_STORAGE_CONNECTION_STRING": connection}
        options = ["--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence"]
        options += ["--disableTelemetry", "--skipApiVersionCheck", "--silent"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AZURITE_ACCOUNTS", f"lab:{key}")
            self._process = _start("azurite-blob", options, port, folder)
        self._client = BlobServiceClient.from_connection_string(connection)

    def new_root(self):
        name = f"test-{secrets.token_hex(4)}"
        self._client.create_container(name)
        return Location("abfss", f"{name}@lab.dfs.core.windows.net", "/root")

    def blob(self, file):
        return self._client.get_blob_client(file.authority.partition("@")[0], file.path[1:])

    def put(self, file, data):
        self.blob(file).upload_blob(data)

    def stop(self):
        self._process.kill()


class GcsEmulator:
    def __init__(self, folder):
        pytest.importorskip("gcsfs")
        port = free_port()
        self._url = f"http://127.0.0.1:{port}"
        self.env = {"STORAGE_EMULATOR_HOST": self._url}
        options = ["start", "--host=127.0.0.1", f"--port={port}", "--in-memory"]
        self._process = _start("gcp-storage-emulator", options, port, folder)

    def new_root(self):
        name = f"test-{secrets.token_hex(4)}"
        requests.post(
            f"{self._url}/storage/v1/b", json={"name": name}, timeout=60
        ).raise_for_status()
        return Location("gs", name, "/root")

    def put(self, file, data):
        parts = (
            b"--part\r\nContent-Type: application/json\r\n\r\n{}\r\n"
            b"--part\r\nContent-Type: application/octet-stream\r\n\r\n%s\r\n--part--"
        )
        requests.post(
            f"{self._url}/upload/storage/v1/b/{file.authority}/o",
            parts % data,
            params={"uploadType": "multipart", "name": file.path[1:]},
            headers={"Content-Type": "multipart/related; boundary=part"},
            timeout=60,
        ).raise_for_status()

    def stop(self):
        self._process.kill()
