"""HDFS, Google Cloud Storage and Azure, read-only. Each needs an optional extra.

fsspec finds the endpoint and the credentials. Its file operations are not used: they cache
listings, take an absent bucket for an absent file, and do not all have a timeout.
"""

from ckpt_tui.sources.remote.storage import RemoteStorage

__all__ = ["RemoteStorage"]
