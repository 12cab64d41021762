import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environment import isolate
from tests.support.servers import Moto, Servers
from tests.support.world import World
from waypost.stores.directory import DirectoryStore

isolate()
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def world():
    return World()


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def moto(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("moto")) as started:
        yield Moto(started)


@pytest.fixture
def bucket(request, monkeypatch):
    """An empty bucket's location. S3_TEST_ENDPOINT swaps moto for another server on loopback."""
    endpoint = os.environ.get("S3_TEST_ENDPOINT") or request.getfixturevalue("moto").endpoint
    assert endpoint.startswith("http://127.0.0.1:")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    return Moto.make_bucket(f"b{uuid.uuid4().hex}")


@pytest.fixture
def directory(tmp_path):
    store = DirectoryStore(tmp_path / "store")
    store.create()
    return store


@pytest.fixture(params=["directory", "s3"])
def location(request):
    """An empty store of each real kind."""
    if request.param == "s3":
        return request.getfixturevalue("bucket") + "/some/prefix"
    return request.getfixturevalue("directory").location
