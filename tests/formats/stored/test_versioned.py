"""Plans, backups and manifests, after an editor or a shell has had them."""

import json
from pathlib import Path

import pytest

from ckpt_tui.formats.stored.backup import decode_backup
from ckpt_tui.formats.stored.manifest import decode_manifest
from ckpt_tui.formats.stored.plan import decode_plan
from ckpt_tui.model.errors import FormatError

DECODERS = {"backup": decode_backup, "fetch": decode_manifest}


def sample(name):
    return (Path(__file__).parents[2] / f"samples/{name}-v1.json").read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_files_saved_on_windows(encoding):
    plan, backup = (sample(n).replace("\n", "\r\n").encode(encoding) for n in ("plan", "backup"))
    assert [each.size for each in decode_plan([plan]).delete] == [3627]
    assert decode_backup(backup).entries[-1].id == 1129


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  }\n ]", "  },\n ]", "line 1[89] is not valid JSON"),
        ('"also"', '"Also"', "no field 'also'"),
        ("ckpt-tui-plan", "ckpt-tui-backup", "not a ckpt-tui plan"),
        ("86400.0", "1e999", "wrong kind"),
        ("3627", "Infinity", "wrong kind"),
        ("86400.0", "9" * 400, "wrong kind"),
    ],
    ids=range(6),
)
def test_a_bad_edit_is_named(old, new, message):
    with pytest.raises(FormatError, match=message):
        decode_plan([sample("plan").replace(old, new).encode()])


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize("delete", [[{"name": "a"}, {"name": "b"}], ["a", "b"], {"a": 1}, 7, None])
def test_a_later_version_is_named_whatever_its_list_holds(delete, sort_keys):
    later = json.loads(sample("plan")) | {"version": 99, "delete": delete}
    with pytest.raises(FormatError, match="version 99"):
        decode_plan([json.dumps(later, sort_keys=sort_keys).encode()])


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize("bad", [{"name": "a"}, "a", None])
def test_one_bad_item_refuses_the_whole_plan(bad, sort_keys):
    plan = json.loads(sample("plan"))
    plan["delete"] = [*plan["delete"], bad, *plan["delete"]]
    with pytest.raises(FormatError, match="not a whole"):
        decode_plan([json.dumps(plan, sort_keys=sort_keys).encode()])


STORE = {"kind": "kubernetes", "scope": "default", "cluster": "orders", "job_id": "0" * 32}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("backup", {"store": STORE | {"kind": "Kubernetes"}}),
        ("backup", {"store": STORE | {"cluster": True}}),
        ("fetch", {"completed_at": 1e300}),
        ("fetch", {"completed_at": "nan"}),
    ],
)
def test_values_that_would_fail_later_are_refused(name, fields):
    with pytest.raises(FormatError, match="wrong kind"):
        DECODERS[name](json.dumps(json.loads(sample(name)) | fields).encode())
