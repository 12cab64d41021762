"""Reading on two cores gives what reading on one does."""

import gzip
import json
import random
from dataclasses import replace

import pytest

from tests.support.world import World, as_bytes
from waypost.sections.reader import ManifestReader
from waypost.state.objects import read_left_out
from waypost.stores.directory import DirectoryStore

FORMS = {
    "txt": lambda rows: [row["loc"] for row in rows],
    "jsonl": lambda rows: rows,
    "jsonl.gz": lambda rows: gzip.compress(as_bytes(rows), 1),
    "json": lambda rows: json.dumps(rows, indent=1),
    "csv": lambda rows: ["loc,lastmod,status", *(",".join(row.values()) for row in rows)],
    "xml": lambda rows: [
        "<urlset>",
        *("<url><loc>{loc}</loc><lastmod>{lastmod}</lastmod></url>".format(**row) for row in rows),
        "</urlset>",
    ],
}


def generated(seed):
    noise = random.Random(seed)
    locs = ["/é"] * 5 + ["/a/"] * 40 + ["https://other.example/", "oops"]
    dates = ["2025-01-01", "2025-02-02 10:00:00", "", "03/04/2025", "soon"]
    rows = [
        {
            "loc": f"{noise.choice(locs)}{'x' * 90}{noise.randrange(20_000)}",
            "lastmod": noise.choice(dates),
            "status": noise.choice(["200"] * 9 + ["404"]),
        }
        for _ in range(8000)
    ]
    noise.choice(rows)["lastmod"] = "25/12/2025"
    return rows


def result(folder, name, content, settings=""):
    folder.mkdir()
    world = World(DirectoryStore(folder))
    world.store.put(f"exports/example.com/run/1-{name}", as_bytes(content))
    world.store.put(f"exports/example.com/run/2-{name}", as_bytes(content))
    world.upload("site.toml", settings)
    report = world.build("pages.parts", "run")
    if report.refusal:
        return report.refusal
    left_out = read_left_out(world.store, world.state().live.sections["pages"].left_out)
    return world.xml(), replace(report, files=()), report.files[0].used, sorted(left_out)


@pytest.fixture
def with_worker(monkeypatch):
    """Turn the worker on, and give the list of what it handed over."""

    def with_worker():
        handed, take_over = [], ManifestReader.take_over
        monkeypatch.setattr("waypost.sections.reader._WORKER_FROM_BYTES", 0)
        monkeypatch.setattr("os.cpu_count", lambda: 2)
        monkeypatch.setattr(
            ManifestReader, "take_over", lambda *both: handed.append(both[1]) or take_over(*both)
        )
        return handed

    return with_worker


@pytest.mark.parametrize("form", FORMS)
def test_the_same_pages_and_the_same_report(form, tmp_path, with_worker):
    content = FORMS[form](generated(form))
    alone = result(tmp_path / "1", f"pages.{form}", content)
    handed = with_worker()
    assert result(tmp_path / "2", f"pages.{form}", content) == alone
    assert [2000 < each.rows < 6000 for each in handed] == [True, True]


def test_a_refusal_in_the_workers_shard(tmp_path, with_worker):
    rows = generated(0)
    rows[2500] = "[" * 500
    alone = result(tmp_path / "1", "pages.jsonl", rows)
    handed = with_worker()
    assert (result(tmp_path / "2", "pages.jsonl", rows), alone.line, handed) == (alone, 2501, [])


@pytest.mark.parametrize("python", ["/absent", "/usr/bin/false"])
def test_a_worker_that_fails_costs_only_time(python, tmp_path, with_worker, monkeypatch):
    alone = result(tmp_path / "1", "pages.jsonl", generated(0))
    with_worker()
    monkeypatch.setattr("sys.executable", python)
    assert result(tmp_path / "2", "pages.jsonl", generated(0)) == alone


def test_templates_locales_and_united_rows(tmp_path, with_worker):
    table = '[section.pages]\nloc = "/p/{h}"\nlocales = { en = "", de = "/de" }'
    rows = [f"{n % 500},{'draft' * (n < 9)},/{n % 7}.jpg,{'x' * 300}" for n in range(2000)]
    content = ["h,status,image,text", *rows]
    alone = result(tmp_path / "1", "pages.csv", content, table)
    handed = with_worker()
    assert result(tmp_path / "2", "pages.csv", content, table) == alone
    assert (alone[1].listed, len(handed)) == (2 * 491, 2)
