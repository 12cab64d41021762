"""One JSON line for each request and each build, which CloudWatch also reads as metrics."""

import json
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_UNITS = {"BuildSeconds": "Seconds"}


class Log:
    def __init__(self, namespace: str = "") -> None:
        self._namespace = namespace

    def write(self, record: dict[str, Any], metrics: Mapping[str, float] | None = None) -> None:
        if metrics and self._namespace:
            # CloudWatch's embedded metric format. No dimensions: each host would be billed
            # as a metric of its own, and the line itself names the host.
            names = [{"Name": name, "Unit": _UNITS.get(name, "Count")} for name in metrics]
            directive = {"Namespace": self._namespace, "Dimensions": [[]], "Metrics": names}
            stamp = {"Timestamp": int(time.time() * 1000), "CloudWatchMetrics": [directive]}
            record = {**record, **metrics, "_aws": stamp}
        # A full or closed log must not fail the request that it describes.
        with suppress(OSError, ValueError):
            sys.stdout.write(_encode(record) + "\n")
            sys.stdout.flush()

    def failure(self, host: str | None, error: BaseException) -> None:
        record = {"event": "build_failed", "host": host, "error": describe(error)}
        self.write(record, {"BuildFailures": 1})


def describe(error: BaseException) -> str:
    if type(error).__module__.startswith("waypost."):
        return str(error)
    import traceback

    return "".join(traceback.format_exception(error))
