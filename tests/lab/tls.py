"""A private certificate authority."""

import subprocess


class Authority:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "ca.crt"
        self._request("ca", "/CN=lab CA", "-addext", "keyUsage=keyCertSign")

    def issue(self, name, names="IP:127.0.0.1"):
        """One file, with the certificate and its key."""
        signed = ("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
        self._request(name, f"/CN={name}", *signed, "-addext", f"subjectAltName={names}")
        both = [(self.folder / f"{name}.{kind}").read_text() for kind in ("crt", "key")]
        (file := self.folder / f"{name}.pem").write_text("".join(both))
        return file

    def openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.folder, check=True, capture_output=True)

    def _request(self, name, subject, *more):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        files = ("-keyout", f"{name}.key", "-out", f"{name}.crt")
        self.openssl("req", "-x509", "-days", "30", "-subj", subject, *key, *files, *more)
