"""Today's code beside the last release, and what the Python API costs."""

import os
import subprocess
import sys

from tests.benchmarks.builds import fresh
from tests.benchmarks.measuring import PEERS, WORK, in_turns, show, timed
from tests.benchmarks.serving import VARIABLES, stocked
from tests.support.judges import ROOT
from tests.support.released import COMMIT, released_env
from tests.support.servers import Moto, Servers

GENERATED = """
import sys, waypost
from tests.benchmarks.rows import rows
generated = ({"loc": path, "lastmod": date} for path, date in rows(1_000_000))
assert waypost.Client(sys.argv[1]).publish("example.com", generated).reports[0].listed == 1_000_000
"""


def compare(label, runs, run):
    ours, theirs = in_turns(runs, ours=lambda: run({}), theirs=lambda: run(released_env())).values()
    ratio = ours.seconds / theirs.seconds
    figure = f"{ours.seconds:.3f} s against {theirs.seconds:.3f} s, {ratio:.2f}x"
    show(f"{label}, against {COMMIT}", figure, "1.05x", ratio <= 1.05)


def release(runs):
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "handler"], check=True)
    with Servers(WORK) as servers:
        os.environ["AWS_ENDPOINT_URL"] = Moto(servers).endpoint
        variables = {**VARIABLES, "WAYPOST_STORE": stocked(Moto.make_bucket("bench")).location}
        start = [
            sys.executable,
            PEERS / "first_request.py",
            ROOT / "events/function-url-robots.json",
        ]
        compare("Cold start", runs * 7, lambda env: timed(*start, env=variables | env))


def api(_):
    run = timed(sys.executable, "-c", GENERATED, fresh())
    figure = f"{run.seconds:.2f} s, {run.megabytes:.0f} MB"
    show("1M generated rows through Client.publish", figure, "250 MB", run.megabytes < 250)


SUITES = {"release": release, "api": api}
