"""The hash of a built page. It is marked, because it ranks above the date beside it."""

from waypost.digests import digest

_MARK = "waypost-html:"
_WHITE_SPACE = b" \t\n\f\r"


def page_hash(title: str, content: str) -> str:
    """White space does not count: minifiers and syntax highlighters move it about."""
    return _MARK + digest([f"{title}\0{content}".encode().translate(None, _WHITE_SPACE)])


def is_page_hash(hash_: str) -> bool:
    return hash_.startswith(_MARK)
