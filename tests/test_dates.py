from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.world import START
from waypost.dates import BadDate, parse_date, past_date, plain_dates


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("14 September 2025", "2025-09-14"),
        ("Sep 14th, 2025", "2025-09-14"),
        ("14-Sep-25", "2025-09-14"),
        ("14.09.2025", "2025-09-14"),
        ("03.04.2025", "2025-04-03"),
        ("2025/09/14", "2025-09-14"),
        ("20250914", "2025-09-14"),
        ("9/14/2025 3:05 PM", "2025-09-14T15:05:00Z"),
        ("9/14/2025 12:05:09\u202fAM", "2025-09-14T00:05:09Z"),
        ("2025-09-14 08:30:00 +0200 CEST", "2025-09-14T06:30:00Z"),
        ("2025-09-14 08:30:00 Europe/Berlin", "2025-09-14T06:30:00Z"),
        ("Sun Sep 14 08:30:00 UTC 2025", "2025-09-14T08:30:00Z"),
        ("45914", "2025-09-14"),
        (1757838600123456, "2025-09-14T08:30:00Z"),
        ("1.7578386E9", "2025-09-14T08:30:00Z"),
    ],
)
def test_spellings(value, expected):
    assert parse_date(value, UTC) == expected


def test_the_zone_applies_only_to_times_without_one():
    berlin = ZoneInfo("Europe/Berlin")
    assert parse_date("2025-01-14 08:30:00", berlin) == "2025-01-14T07:30:00Z"
    assert parse_date("2025-07-14 08:30:00", berlin) == "2025-07-14T06:30:00Z"
    assert parse_date("2025-07-14T08:30:00Z", berlin) == "2025-07-14T08:30:00Z"
    assert parse_date("2025-07-14", berlin) == "2025-07-14"


@pytest.mark.parametrize(
    "value", ["yesterday", "1.70415E+12", "2025", 7, True, [], "2025-02-29", "1 May 2025 9:00 CST"]
)
def test_nothing_is_guessed(value):
    with pytest.raises(BadDate):
        parse_date(value, UTC)


@settings(max_examples=600)
@given(st.text("0123456789-/.:+ TZapmJanGMT", max_size=30) | st.floats() | st.integers())
def test_any_value_gives_a_real_date_or_bad_date(value):
    try:
        result = past_date(value, UTC, START)
    except BadDate:
        return
    assert result is None or 1991 <= datetime.fromisoformat(result).year <= 2026


@pytest.mark.parametrize("zone", [UTC, ZoneInfo("Asia/Tokyo")])
def test_the_fast_path_gives_what_the_parser_would(zone):
    days = [f"{y}-{m:02}-{d:02}" for y in range(1999, 2028) for m in range(14) for d in range(33)]
    clocks = ["T23:59:59", " 00:00:00", "T24:00:00", " 00:60:00", "T10:00:00.999999999", "\n"]
    zones = ["", "Z", "+00", "+00:00", " UTC", "+02:00", "+00:30"]
    times = [f"2024-02-29{clock}{zone}" for clock in clocks for zone in zones]
    taken = set()
    for value in days + times:
        if fast := plain_dates([value, ""], zone, START):
            assert fast == [past_date(value, zone, START), ""]
            taken.add(value)
    assert {"2024-02-29", "2025-12-31", "2024-02-29 00:00:00 UTC"} <= taken
    assert ("2024-02-29 00:00:00" in taken) == (zone is UTC)
