import os
import shutil
import subprocess

import pytest

from tests.deploy.ministack import MiniStack
from tests.support.indexnow import indexnow_endpoint
from tests.support.judges import ROOT, program
from tests.support.sam import sam_tool
from tests.support.servers import Servers

pytest.register_assert_rewrite("tests.deploy.checks")


@pytest.fixture(scope="session")
def python():
    """The real interpreter: sam rejects pyenv's shims."""
    given = os.environ.get("LAMBDA_PYTHON") or program("python3.13")
    found = subprocess.run(
        [given, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True
    )
    return found.stdout.strip() or program("python3.13 (set LAMBDA_PYTHON)")


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A copy of what is deployed, with files lying about that must not be shipped."""
    project = tmp_path_factory.mktemp("project")
    for name in ("handler", "infra"):
        shutil.copytree(ROOT / name, project / name)
    for name in ("samconfig.toml", "Makefile"):
        shutil.copy(ROOT / name, project)
    for stray in ("handler/notes.txt", "handler/waypost/.env", "handler/waypost/urls.py.orig"):
        (project / stray).write_text("stray")
    return project


@pytest.fixture(scope="session")
def built(project, python):
    """Tests that use this share the group "sam", so that it is built once."""
    path = os.path.dirname(python) + os.pathsep + os.environ["PATH"]
    sam_tool("sam", "build", "--parallel", cwd=project, PATH=path)
    return project


@pytest.fixture(scope="session")
def ministack(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("ministack")) as started:
        yield MiniStack(started)


@pytest.fixture
def aws(ministack, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", ministack.endpoint)
    return ministack


@pytest.fixture
def indexnow():
    """Every stack must be given its URL: the template's default is the real IndexNow."""
    with indexnow_endpoint(get=None) as endpoint:
        yield endpoint
