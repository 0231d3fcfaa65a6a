import pytest

from ckpt_tui.model.settings import Login


@pytest.mark.parametrize(
    ("given_for", "server", "covered"),
    [
        ("https://flink.example.com", "https://FLINK.example.com:443/orders", True),
        ("https://*.example.com", "https://a.example.com", True),
        ("http://[::1]:8081", "http://[::1]:8081", True),
        ("zk://a,b:2181", "zk://b:2181,a:2181/flink", True),
        ("https://flink.example.com", "http://flink.example.com", False),
        ("https://flink.example.com", "https://flink.example.com:8443", False),
        ("https://*.example.com", "https://a.example.com.example.org", False),
        ("https://*.example.com", "https://example.org/a.example.com", False),
        ("https://*.example.com", "https://a.example.com@example.org", False),
        ("zk://a:2181", "zk://a:2181,b:2181", False),
    ],
)
def test_a_login_covers_only_its_own_servers(given_for, server, covered):
    assert Login(given_for).covers(server) is covered
