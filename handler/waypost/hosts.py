"""Host names in the one spelling that the store uses."""

import re

WILDCARD = "_."
_LOCAL_SUFFIX = ".localhost"
_LABEL = r"[a-z0-9](?:[a-z0-9_-]{0,61}[a-z0-9])?"
_NAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]{2,45}\]|[^\s:/?#@\\%\[\]]+)(?::([0-9]{0,5}))?")


def is_host(name: str) -> bool:
    return len(name) <= 253 and _NAME.fullmatch(name) is not None


def is_site(name: str) -> bool:
    """Whether this may name a folder under sites/: a host or a wildcard."""
    return is_host(name.removeprefix(WILDCARD))


def normalise_host(authority: str) -> str | None:
    """Lower case and punycode, without port or trailing dot. None if it is malformed.

    An IPv6 literal is well formed and comes back in brackets, though it names no site.
    """
    match = _AUTHORITY.fullmatch(authority)
    if match is None or int(match[2] or 0) > 65535:
        return None
    name = match[1]
    if name.startswith("["):
        return name
    name = (name.lower() if name.isascii() else _punycode(name)).removesuffix(".")
    return name if is_host(name) else None


def normalise_site(text: str) -> str | None:
    """Read a site's name as people type it: also as an origin, or with `*.` for a wildcard."""
    text = re.sub(r"(?i)^https?://", "", text.strip()).removesuffix("/")
    wildcard = text.startswith(("*.", WILDCARD))
    host = normalise_host(text[2:] if wildcard else text)
    if host is None or not is_host(host):
        return None
    return WILDCARD + host if wildcard else host


def wildcards_for(host: str) -> list[str]:
    """The wildcard sites that cover a host, longest first."""
    labels = host.split(".")
    return [WILDCARD + ".".join(labels[cut:]) for cut in range(1, len(labels))]


def without_localhost(host: str) -> str:
    """The site that `example.com.localhost` stands for in local mode."""
    return host.removesuffix(_LOCAL_SUFFIX)


def _punycode(name: str) -> str:
    # Python's own codec is IDNA 2003, which turns straße into strasse: another host.
    # Imported late because requests arrive in ASCII.
    from pydantic_core import Url

    try:
        return Url(f"https://{name}/").host or ""
    except ValueError:
        return ""
