import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckpt_tui.model.errors import UsageError
from ckpt_tui.model.location import Location, PathMap, Splitter


@pytest.mark.parametrize(
    ("recorded", "uri"),
    [
        ("file:///a/b/", "file:/a/b"),
        ("/a//b/./c/../d", "file:/a/b/d"),
        ("s3a://bucket/a", "s3://bucket/a"),
        ("s3p://bucket", "s3://bucket/"),
        ("s3://bucket/a b/%20?x#y", "s3://bucket/a b/%20?x#y"),
        ("hdfs://namenode:8020/a\\b", "hdfs://namenode:8020/a/b"),
        ("/a/b:c", "file:/a/b:c"),
        ("s3://bucket/../../a", "s3://bucket/a"),
    ],
)
def test_paths_are_read_as_flink_reads_them(recorded, uri):
    assert Location.parse(recorded).uri == uri


@given(st.text("ab/.:\\% ", max_size=20))
def test_normalising_twice_changes_nothing(text):
    location = Location.parse(f"s3://bucket/{text}")
    assert Location.parse(location.uri) == location
    assert not {"", ".", ".."} & set(location.path.split("/")[1:]) or location.path == "/"


def test_containment_is_by_whole_segments():
    folder = Location.parse("s3://b/job")
    assert folder.contains(Location.parse("s3a://b/job/chk-1"))
    assert not folder.contains(Location.parse("s3://b/job2"))
    assert not folder.contains(Location.parse("s3://c/job/chk-1"))


def test_the_longest_rule_wins_and_may_hold_an_equals_sign():
    paths = PathMap.parse(["file:/data=s3://copy/data", "/data/dt=1=/mnt/dt=2"])
    assert str(paths.resolve("file:///data/x")) == "s3://copy/data/x"
    assert str(paths.resolve("file:/data/dt=1/x")) == "/mnt/dt=2/x"
    assert str(paths.resolve("file:/database")) == "/database"
    assert paths.recorded(Location.parse("s3://copy/data/x")).uri == "file:/data/x"


@pytest.mark.parametrize("option", ["/a", "=/b", "/a="])
def test_a_map_needs_both_sides(option):
    with pytest.raises(UsageError, match="FROM=TO"):
        PathMap.parse([option])


_PIECES = ["s3:", "file:", "/", "//", "b", "x", ".", "..", "\\", "a:b", "é"]


@given(st.lists(st.lists(st.sampled_from(_PIECES), max_size=7).map("".join), max_size=12))
def test_splitting_with_a_cache_equals_resolving(recorded):
    paths = PathMap.parse(["s3://b/x=/mnt/y", "file:/x/b=s3://c", "s3://x=/b"])
    split = Splitter(paths)
    for path in [*recorded, *(f"{path}/{name}" for path in recorded for name in "bxé")]:
        assert split(path) == ((file := paths.resolve(path)).parent, file.name)
