"""Turn the value of --store or WAYPOST_STORE into a store."""

import atexit
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

from waypost.dates import w3c
from waypost.errors import Misuse, quoted
from waypost.stores.base import Store
from waypost.stores.directory import DirectoryStore

DEMO = "demo"


def open_store(location: str, *, patient: bool = True) -> Store:
    if location == DEMO:
        return DirectoryStore(_copy_demo())
    if match := re.fullmatch(r"(?i)s3://([a-z0-9._-]{3,255})(/.*)?", location):
        from waypost.stores.s3 import S3Store

        return S3Store(match[1], match[2] or "", patient=patient)
    if not location or re.match(r"(?i)[a-z0-9]+://|s3:", location):
        raise Misuse(
            f"The store {quoted(location)} is not a directory, s3://bucket[/prefix] or demo."
        )
    return DirectoryStore(os.path.expanduser(location))


def _copy_demo() -> Path:
    root = Path(tempfile.mkdtemp(prefix="waypost-demo-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    samples = Path(__file__).parent.parent / DEMO
    # The news sitemap shows only the last two days, so its samples cannot have fixed dates.
    recently = w3c(time.time() - 3 * 3600).encode()
    for sample in samples.glob("sites/**/*.*"):
        if sample.is_file():
            copy = root / sample.relative_to(samples)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(sample.read_bytes().replace(b"RECENTLY", recently))
    # Enough for several pages, which is too much to keep in the package.
    products = "".join(f"/products/{number:06}\n" for number in range(110_000))
    (root / "sites/shop.example.com/products.txt").write_text(products)
    return root
