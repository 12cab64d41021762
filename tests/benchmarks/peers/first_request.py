"""Start the HTTP function, answer one event, and print the seconds that the answer took."""

import json
import sys
import time

from waypost.aws.http import handler

with open(sys.argv[1]) as file:
    event = json.load(file)
began = time.perf_counter()
assert handler(event, None)["statusCode"] == 200
print(time.perf_counter() - began)
