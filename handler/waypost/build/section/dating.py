"""The lastmod column of a manifest."""

from collections.abc import Container, Iterator, Sequence
from datetime import tzinfo
from itertools import islice
from typing import Any

from waypost.build.section.spools import Spool, lines_in
from waypost.build.section.tally import Tally
from waypost.dates import AmbiguousDate, BadDate, Order, order_shown_by, past_date, plain_dates
from waypost.entries import Entry


class Dater:
    """03/04/2026 can be read only once some other row has shown which number is the day."""

    def __init__(self, zone: tzinfo, now: int, tally: Tally) -> None:
        self._zone = zone
        self._now = now
        self._tally = tally
        self.orders: set[Order | None] = set()
        self.waiting = Spool()

    def read(
        self, values: Sequence[Any], places: Sequence[str], skip: Container[int]
    ) -> tuple[list[str], list[int]]:
        """The dates, and the positions of those that must wait."""
        dates = ["" if value is None else value for value in values]
        if clean := plain_dates(dates, self._zone, self._now):
            return clean, []
        waiting = []
        known: dict[str, str] = {}
        for index, value in enumerate(dates):
            if type(value) is str and value in known:
                dates[index] = known[value]
                continue
            self.orders.add(order_shown_by(value))
            dates[index] = ""
            if index in skip:
                continue
            try:
                dates[index] = known[str(value)] = past_date(value, self._zone, self._now) or ""
            except AmbiguousDate:
                waiting.append(index)
            except BadDate as error:
                self._tally.warn("bad_date", places[index], str(error))
        return dates, waiting

    def hold(self, entry: Entry, value: str) -> None:
        self.waiting.add([entry._replace(lastmod=" ".join(value.split())).record])

    def settled(self) -> Iterator[list[str]]:
        """The records that waited, once every row has been read."""
        orders = self.orders - {None}
        order = orders.pop() if len(orders) == 1 else None
        stream = self.waiting.finish()
        records = lines_in(stream) if stream else iter(())
        while block := list(islice(records, 500)):
            yield [self._settle(Entry.from_record(record), order).record for record in block]

    def _settle(self, entry: Entry, order: Order | None) -> Entry:
        try:
            date = past_date(entry.lastmod, self._zone, self._now, order)
        except BadDate as error:
            code = "ambiguous_date" if isinstance(error, AmbiguousDate) else "bad_date"
            self._tally.warn(code, entry.place, str(error))
            date = None
        return entry._replace(lastmod=date or "")
