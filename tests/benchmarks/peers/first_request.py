"""Start the HTTP function, answer one event, and print the status and the seconds taken.

Usage: first_request.py EVENT-FILE [ACCEPTED-STATUS...]
"""

import json
import os
import sys
import time

from waypost.aws.http import handler

with open(sys.argv[1]) as file:
    event = json.load(file)
began = time.perf_counter()
status = str(handler(event, None)["statusCode"])
assert status in (sys.argv[2:] or ["200"])
print(status, time.perf_counter() - began, flush=True)
os._exit(0)  # Shutting Python down is no part of a cold start.
