"""Run sam, cfn-lint or their Python, with nothing that would make them call home."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.judges import ROOT, program


def sam_tool(name, *arguments, check=True, cwd=ROOT, **variables):
    folder = Path(program("sam", ROOT / ".venv-sam/bin")).resolve().parent
    with tempfile.TemporaryDirectory() as home:
        Path(home, "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
        env = {**os.environ, "__SAM_CLI_APP_DIR": home, **variables}
        command = [folder / name, *map(str, arguments)]
        done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout
