"""What `sam build` makes, run by Lambda's own runtime client with nothing else on the path."""

import json
import os
import queue
import shutil
import subprocess
from contextlib import ExitStack
from importlib.metadata import version

import pytest

from tests.support.events import as_reply, http_event, s3_event
from tests.support.judges import ROOT, locs, program
from tests.support.servers import stub_server
from tests.support.templates import properties
from tests.support.world import HOST, ORIGIN, World
from waypost.stores.locations import open_store


@pytest.fixture(scope="module")
def python():
    """The real interpreter: sam rejects pyenv's shims."""
    given = os.environ.get("LAMBDA_PYTHON") or program("python3.13")
    found = subprocess.run(
        [given, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True
    )
    return found.stdout.strip() or program("python3.13 (set LAMBDA_PYTHON)")


@pytest.fixture(scope="module")
def built(sam_tools, python, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    for name in ("handler", "infra"):
        shutil.copytree(ROOT / name, project / name)
    shutil.copy(ROOT / "samconfig.toml", project)
    for stray in ("handler/notes.txt", "handler/waypost/.env", "handler/waypost/urls.py.orig"):
        (project / stray).write_text("stray")
    sam_tools("sam", "build", "--parallel", path=os.path.dirname(python) + os.pathsep, cwd=project)
    client = ["--target", project / "client", f"awslambdaric=={version('awslambdaric')}"]
    subprocess.run(
        [python, "-m", "pip", "install", "--quiet", *client], check=True, capture_output=True
    )
    return project


@pytest.fixture
def start(built, python, servers, bucket):
    """Start a function, and give a way to invoke it."""

    def start(name, **env):
        events, results = queue.Queue(), queue.Queue()

        def runtime_api(request):
            if request.path.endswith("/next"):
                headers = {
                    "Lambda-Runtime-Aws-Request-Id": "1",
                    "Lambda-Runtime-Deadline-Ms": "9999999999999",
                    "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:us-east-1:1:function:f",
                    "Content-Type": "application/json",
                }
                return 200, headers, json.dumps(events.get()).encode()
            results.put((request.path.rpartition("/")[2], json.loads(request.body)))
            return 202, {}, b""

        port = stack.enter_context(stub_server(runtime_api))
        stack.callback(events.put, {})
        env = {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{port}", "WAYPOST_STORE": bucket, **env}
        command = [python, "-S", "-s", "-m", "awslambdaric", properties(name)["Handler"]]
        folder = built / ".aws-sam/build" / name
        server = servers.start(
            command, env={**env, "PYTHONPATH": str(built / "client")}, cwd=folder
        )
        stack.callback(server.stop)

        def invoke(event):
            events.put(event)
            kind, result = results.get(timeout=100)
            assert kind == "response", result
            return result

        return invoke

    with ExitStack() as stack:
        yield start


def test_the_bundle_is_clean(built):
    bundle = built / ".aws-sam/build/HttpFunction"
    names = {path.name for path in bundle.iterdir()}
    assert "boto3" in names
    assert not names & {
        "typer",
        "rich",
        "uvicorn",
        "pytest",
        "tests",
        "notes.txt",
        "Makefile",
        "bin",
    }
    files = [path for path in (bundle / "waypost").rglob("*") if path.is_file()]
    assert not [path for path in files if "cli" in path.parts[-3:] or path.read_bytes() == b"stray"]
    for source in bundle.rglob("*.py"):
        compiled = source.parent / "__pycache__" / f"{source.stem}.cpython-313.pyc"
        # PEP 552: based on a hash, which is not checked.
        assert compiled.read_bytes()[4:8] == b"\1\0\0\0"


def test_events_build_a_release_whatever_their_order_and_requests_serve_it(start, bucket):
    world, handed_on = World(open_store(bucket)), []
    http = start("HttpFunction", WAYPOST_HOST_HEADER="x-forwarded-host")
    deliveries = {
        HOST: lambda events: events,
        "doubled.example": lambda events: events * 2,
        "reordered.example": lambda events: events[::-1],
        "lost.example": lambda events: [events[1], {"sweep": True}],
    }
    files = {
        "old.txt": ["/old"],
        "a.xml": "<urlset><url><loc>/a</loc></url><url><loc>/x</loc></url></urlset>",
        "b.csv": "url,updated_at\n/b,2025-01-01 09:00",
        "site.toml": 'timezone = "Asia/Tokyo"\n[[group]]\nagents = "*"\ndisallow = "/x"',
    }
    served = set()
    with stub_server(
        lambda request: handed_on.append(json.loads(request.body)) or (202, {}, b"")
    ) as port:
        builder = start("BuilderFunction", AWS_ENDPOINT_URL_LAMBDA=f"http://127.0.0.1:{port}")
        for host, deliver in deliveries.items():
            for name, content in files.items():
                world.upload(name, content, host)
                if name == "old.txt":
                    builder(s3_event(f"sites/{host}/{name}"))
            world.delete("old.txt", host)
            events = [s3_event(f"sites/{host}/{name}") for name in files]
            handed_on += deliver(
                [*events, s3_event(f"sites/{host}/old.txt", "ObjectRemoved:Delete")]
            )
            while handed_on:
                builder(handed_on.pop(0))
            assert world.paths(host) == ["/a", "/b"]
            robots, index = (
                as_reply(http(http_event(path, host))) for path in ("/robots.txt", "/sitemap.xml")
            )
            paths = [url.removeprefix(f"https://{host}") for url in locs(index.body)]
            pages = [as_reply(http(http_event(path, host))).text for path in paths]
            served.add("".join([robots.text, *paths, *pages]).replace(host, HOST))
    (text,) = served
    assert f"<loc>{ORIGIN}/b</loc><lastmod>2025-01-01T00:00:00Z</lastmod>" in text


def test_the_local_function_serves_the_demo_and_its_preview(start):
    local = start("LocalFunction", WAYPOST_STORE="demo", WAYPOST_LOCAL="1")
    for path, host, words in (
        ("/", "127.0.0.1:3000", "shop.example.com"),
        ("/robots.txt", HOST, "GPTBot"),
    ):
        event = http_event(path)
        event["headers"] = {"host": host}
        assert words in as_reply(local(event)).text
