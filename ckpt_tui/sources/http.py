"""JSON over HTTP."""

from typing import Any

import requests

from ckpt_tui.model.errors import SourceError
from ckpt_tui.model.settings import Login
from ckpt_tui.model.text import without_credentials
from ckpt_tui.sources.meter import Meter
from ckpt_tui.sources.network import plain_cause
from ckpt_tui.sources.rest import MAX_REPLY_BYTES, decoded_reply
from ckpt_tui.sources.settings import secret, tls_files

TIMEOUT_SECONDS = (3, 10)
_UNREACHABLE = "Check the address, or forward the REST port and name it as a target."
_UNTRUSTED = "Give its CA, and any client certificate, in a login of the config file."


class HttpApi:
    def __init__(self, url: str, login: Login, meter: Meter) -> None:
        self._url, self._login, self._meter = url, login, meter
        self._name = without_credentials(url)
        self._session = requests.Session()

    def get(self, path: str) -> Any:
        return self._request("GET", path, None)

    def post(self, path: str, body: object) -> Any:
        return self._request("POST", path, body)

    def _request(self, method: str, path: str, body: object) -> Any:
        ca, certificate, key = tls_files(self._login)
        self._meter.request("rest")
        try:
            with self._session.request(
                method,
                self._url + path,
                json=body,
                auth=self._auth(),
                verify=ca or True,
                cert=(certificate, key) if certificate and key else None,
                timeout=TIMEOUT_SECONDS,
                stream=True,
                allow_redirects=False,  # credentials go only to the target that they were given for
            ) as response:
                return decoded_reply(self._name + path, response.status_code, self._body(response))
        except (requests.RequestException, ValueError) as error:
            raise SourceError(
                f"Cannot reach {self._name}: {without_credentials(plain_cause(error))}",
                _UNTRUSTED if isinstance(error, requests.exceptions.SSLError) else _UNREACHABLE,
            ) from None

    def _auth(self) -> Any:
        """With None, requests looks in the URL and in ~/.netrc."""
        login = self._login
        if "@" in self._url:  # on the command line, so it outranks the rest
            return requests.utils.get_auth_from_url(self._url)
        if token := secret(login.token, login.token_file):
            if not (token.isascii() and token.isprintable()):  # the client's error would quote it
                raise SourceError(f"The token for {self._name} is not one line of plain text")

            def bearer(request: requests.PreparedRequest) -> requests.PreparedRequest:
                request.headers["Authorization"] = f"Bearer {token}"
                return request

            return bearer
        password = secret(login.password, login.password_file) or ""
        return (login.user.encode(), password.encode()) if login.user else None

    def _body(self, response: requests.Response) -> bytes:
        body = bytearray()
        for chunk in response.iter_content(2**16):
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                break
        return bytes(body)
