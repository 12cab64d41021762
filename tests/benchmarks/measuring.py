import os
import statistics
import subprocess
import time
from typing import NamedTuple

from tests.support.judges import ROOT

WORK = ROOT / ".bench"
PEERS = ROOT / "tests/benchmarks/peers"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def timed(*command, env=None):
    """A whole process, from start to exit."""
    began = time.perf_counter()
    words = list(map(str, command))
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{words} failed: {output}"
    return Run(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6, output)


def in_turns(runs, **contenders):
    """Taking turns spreads a noisy neighbour over all of them. Median time, and peak memory."""
    results = {name: [] for name in contenders}
    for _ in range(runs):
        for name, contender in contenders.items():
            results[name].append(contender())
    return {
        name: Run(
            statistics.median(run.seconds for run in each),
            max(run.megabytes for run in each),
            each[-1].output,
        )
        for name, each in results.items()
    }


def show(label, figure, target=None, met=None):
    verdict = f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""
    print(f"  {label:<58}{figure}{verdict}", flush=True)
