"""Start the HTTP function, answer one event, and print the seconds that the answer took."""

import json
import os
import sys
import time

from waypost.aws.http import handler

with open(sys.argv[1]) as file:
    event = json.load(file)
began = time.perf_counter()
assert handler(event, None)["statusCode"] == 200
print(time.perf_counter() - began, flush=True)
os._exit(0)  # Shutting Python down is no part of a cold start.
