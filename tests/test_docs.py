"""The manual's commands and example files work as printed."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.judges import ROOT, program
from tests.support.servers import free_port
from waypost.diagnose.verify.checks import PROBLEMS
from waypost.findings import ADVICE
from waypost.settings.compiler import AI_CRAWLERS
from waypost.settings.schema import GroupTable, SiteFile

PAGES = {path: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
MANUAL = "\n".join(PAGES.values())
PATH = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[ROOT / page])


def shell(script, folder):
    env = {**os.environ, **PATH}
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=env, text=True)


def replay(session, folder):
    for command, output in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", session):
        assert shell(command, folder) == output


def test_make_run_serves_the_demo(servers):
    port = free_port()
    command = [program("make"), "--assume-old=.venv/run", "run", f"PORT={port}"]
    server = servers.start([*command, f"BIN={Path(sys.executable).parent}"], port, cwd=ROOT)
    assert "GPTBot" in server.get("/robots.txt").text
    assert (
        f"curl -H 'Host: example.com' http://127.0.0.1:{port}/robots.txt" in server.log.read_text()
    )


def test_the_quick_start(servers, tmp_path):
    program("curl")
    install, *steps, serve = blocks("README.md", "sh")[1].splitlines()
    assert install.startswith("make install")
    shell("\n".join(steps), tmp_path)
    port = free_port()
    servers.start([*serve.split(), "--port", port], port, PATH, cwd=tmp_path)
    (session,) = blocks("README.md", "console")
    replay(session.replace(":8000", f":{port}"), tmp_path)


def test_the_explain_example(tmp_path):
    (session,) = blocks("docs/commands.md", "console")
    replay(session, tmp_path)


@pytest.mark.parametrize("name", ["products.csv", "guides.jsonl", "site.toml", "robots.txt"])
def test_example_files_pass_strictly(name, world):
    (text,) = re.findall(rf'(?ms)^```\w+ title="{name}"\n(.*?)^```', MANUAL)
    result = world.publish({name: text}, strict=True)
    assert (result.release, result.reports[0].left_out) == (1, ())


def test_every_code_key_and_variable_is_documented():
    variables = re.findall(r'read\("(\w+)"', (ROOT / "handler/waypost/config.py").read_text())
    names = [*ADVICE, *PROBLEMS, *SiteFile.model_fields, *GroupTable.model_fields]
    names += [f"WAYPOST_{name}" for name in variables]
    assert [name for name in names if not re.search(rf"[`\[]{name}[`\]]", MANUAL)] == []
    assert all(", ".join(agents) in MANUAL for agents in AI_CRAWLERS.values())


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, "").lower())
            anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, (page.name, anchor)


def save_example(name, folder):
    (text,) = re.findall(rf'(?ms)^```python title="{name}"\n(.*?)^```', MANUAL)
    (folder / name).write_text(text)


def test_the_python_examples(servers, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE products (slug, updated_at)")
        database.execute(
            "INSERT INTO products VALUES ('rye', '2025-01-02 03:04:05'), ('oat', NULL)"
        )
    save_example("export.py", tmp_path)
    save_example("website.py", tmp_path)
    assert shell("python export.py", tmp_path) == "1 2\n"
    port = free_port()
    server = servers.start(["uvicorn", "website:app", "--port", port], port, PATH, cwd=tmp_path)
    assert server.get("/").text == '{"hello":"world"}'
    assert "Sitemap: https://example.com/sitemap.xml" in server.get("/robots.txt").text
    assert "/rye</loc><lastmod>2025-01-02T03:04:05Z<" in server.get("/sitemap.xml").text
    assert server.get("/other").status == 404
