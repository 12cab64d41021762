import json
import os
import subprocess
import time

import pytest

from tests.support.judges import ROOT, program


@pytest.fixture(scope="session")
def sam_tools(tmp_path_factory):
    """Run sam, cfn-lint or their Python, with nothing that would make them call home."""
    folder = os.path.dirname(os.path.realpath(program("sam", ROOT / ".venv-sam/bin")))
    home = tmp_path_factory.mktemp("sam")
    (home / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))

    def run(name, *arguments, path="", check=True, cwd=ROOT):
        env = {**os.environ, "__SAM_CLI_APP_DIR": str(home), "PATH": path + os.environ["PATH"]}
        command = [f"{folder}/{name}", *map(str, arguments)]
        done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout

    return run
