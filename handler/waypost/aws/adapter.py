"""Mangum, with the corners that matter here rounded off."""

import asyncio
from typing import Any

from mangum import Mangum
from starlette.applications import Starlette

from waypost.aws.events import Event


class Adapter:
    def __init__(self, app: Starlette) -> None:
        # Mangum wants a current loop, and warns on Python 3.12 and later if it has to make one.
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        # Only robots.txt goes as text. JSON escapes every quote in XML, which could push a
        # page past the size of a reply; base64 grows by a known third.
        # The router alone, since the endpoint leaves no error for Starlette's middleware to catch.
        self._mangum = Mangum(app.router, lifespan="off", text_mime_types=["text/"])

    def __call__(self, event: Event, context: Any) -> Event:
        try:
            return self._mangum(_without_stage(event), context)
        except ValueError:
            # Mangum fails on a malformed Host before the app can refuse it. Without those
            # headers the app gives its own 400, and logs it.
            return self._mangum({**event, "headers": {}, "multiValueHeaders": {}}, context)


def _without_stage(event: Event) -> Event:
    """An HTTP API puts a named stage in front of the path."""
    context = event.get("requestContext", {})
    stage = context.get("stage", "$default")
    if stage == "$default" or "http" not in context:
        return event
    path = context["http"]["path"]
    if not path.startswith(f"/{stage}/"):
        return event
    http = {**context["http"], "path": path[len(stage) + 1 :]}
    return {**event, "requestContext": {**context, "http": http}}
