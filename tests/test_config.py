import pytest

from waypost.config import Config
from waypost.errors import Misuse


def test_defaults():
    config = Config.from_env({"WAYPOST_STORE": "demo", "WAYPOST_ORIGIN_SECRET": ""})
    assert config == Config("demo", "host", 30, "404", (), False)


def test_local_mode_trusts_nothing_that_it_has_read():
    environ = {"WAYPOST_STORE": "demo", "WAYPOST_LOCAL": "1", "WAYPOST_REFRESH_SECONDS": "30"}
    assert Config.from_env(environ).refresh_seconds == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("STORE", ""),
        ("REFRESH_SECONDS", "-1"),
        ("UNKNOWN_HOST", "403"),
        ("HOST_HEADER", "a, b"),
        ("LOCAL", "maybe"),
        ("ORIGIN_SECRET", " , "),
    ],
)
def test_a_bad_variable_is_named(name, value):
    with pytest.raises(Misuse, match=f"WAYPOST_{name}"):
        Config.from_env({"WAYPOST_STORE": "demo", f"WAYPOST_{name}": value})
