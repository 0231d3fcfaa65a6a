"""A client for S3: where its credentials come from, and its errors in plain words."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.parsers import ResponseParserError
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from ckpt_tui.model.errors import Archived, Denied, Missing, SourceError
from ckpt_tui.model.location import Location
from ckpt_tui.model.secrets import masked
from ckpt_tui.model.settings import Aws
from ckpt_tui.sources.meter import Meter

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_CREDENTIALS = "Check AWS_PROFILE or the AWS_* variables."
_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=64,
)


@contextmanager
def s3_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in ("404", "NoSuchKey"):
            raise Missing(f"There is no file {location}") from None
        if code == "NoSuchBucket":  # most often the wrong endpoint, so its files are not "missing"
            raise SourceError(
                f"There is no bucket {location.authority}", "Check its name and AWS_ENDPOINT_URL."
            ) from None
        if code == "InvalidObjectState":
            raise Archived(f"{location} is archived", "Restore it from the archive.") from None
        if error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") in (401, 403):
            raise Denied(f"S3 denied access to {location} ({code})", _CREDENTIALS) from None
        raise SourceError(f"S3 answered {code} for {location}") from None
    except NoCredentialsError:
        raise Denied(f"There are no AWS credentials for {location}", _CREDENTIALS) from None
    except (BotoCoreError, HTTPError, ResponseParserError, ValueError) as error:
        cause = masked(str(error)).partition("\n")[0].rstrip(".")
        raise SourceError(f"Cannot read {location}: {cause}") from None


def _timestamp(value: Any) -> datetime:
    """botocore's own parser is most of the cost of a listing."""
    try:
        return datetime.fromisoformat(value)
    except (ValueError, TypeError):
        return parse_timestamp(value)


def _add_md5(request: Any, **_: object) -> None:
    """boto3 sends only a CRC32 with a batch delete, and many stores still demand this."""
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    del request.headers["Content-MD5"]  # from an earlier attempt
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()


def connect(aws: Aws, meter: Meter) -> "S3Client":
    session = botocore.session.Session(profile=aws.profile)
    parsers = session.get_component("response_parser_factory")
    parsers.set_parser_defaults(timestamp_parser=_timestamp)
    region = aws.region or os.environ.get("AWS_REGION")  # which boto3, unlike the CLI, ignores

    def client(service: Any) -> Any:
        return boto3.Session(botocore_session=session).client(
            service, region, endpoint_url=aws.endpoint_url, config=_CONFIG
        )

    if aws.role_arn:
        _assume_role(session, aws.role_arn, client("sts"))
    s3: S3Client = client("s3")
    s3.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    s3.meta.events.register("before-send.s3", lambda **_: meter.request("s3"))
    return s3


def _assume_role(session: Any, role_arn: str, sts: Any) -> None:
    """Again whenever it is about to expire."""
    source = session.get_credentials()
    if source is None:
        raise NoCredentialsError
    fetcher = AssumeRoleCredentialFetcher(
        lambda *_, **__: sts, source, role_arn, {"RoleSessionName": "ckpt-tui"}
    )
    session._credentials = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
