"""Start the builder function, and give it an event for each key."""

import sys

from tests.support.events import s3_event
from waypost.aws.builder import handler

for key in sys.argv[1:]:
    handler(s3_event(key), None)
