import pytest
from typer.testing import CliRunner

from tests.support.world import as_bytes
from waypost.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty folder, after writing `files` there."""
    monkeypatch.chdir(tmp_path)

    def run(command, files=None, **options):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(as_bytes(content))
        words = command.split() if isinstance(command, str) else command
        return CliRunner().invoke(app, words, catch_exceptions=False, **options)

    return run
