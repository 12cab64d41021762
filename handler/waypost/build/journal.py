"""A build's line in the log."""

from dataclasses import asdict

from waypost.logs import Log
from waypost.reports import Report


def log_report(log: Log, report: Report, seconds: float) -> None:
    record = {
        "event": "build",
        "host": report.host,
        "section": report.section,
        "outcome": "refused" if report.refusal else "accepted",
        "refusal": report.refusal and asdict(report.refusal),
        "rows": report.rows,
        "listed": report.listed,
        "left_out": {each.code: each.count for each in report.left_out},
        "warnings": {each.code: each.count for each in report.warnings},
        "pages_written": report.pages_written,
        "seconds": round(seconds, 3),
    }
    timed = {"BuildSeconds": round(seconds, 3)} if report.section else {}
    log.write(record, {"Refusals": int(report.refusal is not None), **timed})
