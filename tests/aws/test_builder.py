import json
from types import SimpleNamespace

import pytest

from tests.support.events import s3_event
from tests.support.servers import stub_server
from tests.support.world import HOST, World
from waypost.aws.dispatch import Dispatcher
from waypost.config import Config
from waypost.errors import StoreError
from waypost.stores.locations import open_store

CONTEXT = SimpleNamespace(invoked_function_arn="arn:aws:lambda:us-east-1:123456789012:function:b")


@pytest.fixture
def invoked(monkeypatch):
    """The events that the builder sends to Lambda."""
    events = []
    with stub_server(
        lambda request: events.append(json.loads(request.body)) or (202, {}, b"")
    ) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", f"http://127.0.0.1:{port}")
        yield events


def builds(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_sweep_fans_out_and_small_sections_are_built_together(bucket, invoked, capsys):
    world = World(open_store(f"{bucket}/pre"))
    for host in (HOST, "b.example"):
        world.upload("a.txt", ["/a"], host)
        world.upload("b.txt", ["/b"], host)
    handler = Dispatcher(Config(world.store.location))
    invoked.append({"sweep": True})
    built = []
    for event in invoked:
        handler(event, CONTEXT)
        built.append(len(builds(capsys)))
    assert built == [0, 0, 2, 0, 2, 0]
    assert world.paths() == world.paths("b.example") == ["/a", "/b"]

    world.upload("My Café+1.txt", ["/c"])
    handler(s3_event(f"pre/sites/{HOST}/My Café+1.txt"), CONTEXT)
    assert "my-caf--1" in world.state().live.sections

    invoked.clear()
    world.store.put("sites/_defaults.toml", b'[[group]]\nagents = "*"\ndisallow = "/a"')
    invoked.append(s3_event("pre/sites/_defaults.toml"))
    for event in invoked:
        handler(event, CONTEXT)
    assert world.paths("b.example") == ["/b"]


def test_if_it_cannot_invoke_itself_it_says_so_and_does_the_work(bucket, monkeypatch, capsys):
    world = World(open_store(bucket))
    world.upload("a.txt", ["/a"])
    with stub_server(lambda _: (403, {}, b"{}")) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL_LAMBDA", f"http://127.0.0.1:{port}")
        Dispatcher(Config(bucket))({"sweep": True}, CONTEXT)
    assert world.paths() == ["/a"]
    assert builds(capsys)[0]["event"] == "build_failed"


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (f"sites/{HOST}/pages.txt", "no URL"),
        (f"sites/{HOST}/pages.xlsx", "not site.toml"),
        (f"sites/{HOST}/out/pages.txt", "Folders"),
        ("sites/Example.com/pages.txt", "lower case"),
        ("sites/pages.txt", "no host's folder"),
    ],
)
def test_a_refused_or_unread_copy_counts_for_the_alarm(key, words, directory, capsys):
    directory.put(key, b"")
    Dispatcher(Config(directory.location, metrics_namespace="W"))(s3_event(key), CONTEXT)
    (record,) = builds(capsys)
    assert words in record["refusal"]["cause"]
    assert record["Refusals"] == 1
    assert {"Name": "Refusals", "Unit": "Count"} in record["_aws"]["CloudWatchMetrics"][0][
        "Metrics"
    ]


def test_one_damaged_host_fails_the_sweep_but_not_the_others(directory, capsys):
    world = World(directory)
    world.upload("a.txt", ["/a"])
    directory.put("built/a.example/state.json", b"{")
    with pytest.raises(StoreError, match="damaged"):
        Dispatcher(Config(directory.location, metrics_namespace="W"))({"sweep": True}, CONTEXT)
    assert world.paths() == ["/a"]
    assert builds(capsys)[0]["BuildFailures"] == 1
