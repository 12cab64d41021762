"""The one digest used for ETags, sources and settings."""

import hashlib
from collections.abc import Iterable


def digest(chunks: Iterable[bytes]) -> str:
    sha = hashlib.sha256()
    for chunk in chunks:
        sha.update(chunk)
    return sha.hexdigest()[:32]


def digest_text(*parts: str) -> str:
    return digest(["\0".join(parts).encode(errors="backslashreplace")])
