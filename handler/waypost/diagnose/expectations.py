"""What the store says that a host should be serving, now and in its earlier releases."""

from dataclasses import replace

from waypost.catalog import Site
from waypost.digests import digest
from waypost.policy import INDEX_PATH
from waypost.state.model import State
from waypost.state.snapshots import look_as_served, read_state
from waypost.stores.base import Store
from waypost.web.contents import index_xml, lone_page, robots_txt
from waypost.web.routes import ROBOTS_PATH


class Expectations:
    def __init__(self, store: Store, host: str, local_origin: str) -> None:
        snapshot = look_as_served(store, host)
        name, state = snapshot.host, snapshot.state
        policy = state.policy
        self.is_live = policy is not None
        if policy and policy.alias_of and policy.crawl:
            name, state = policy.alias_of, read_state(store, policy.alias_of)[0]
            local_origin = local_origin.replace(host, name, 1)
        self._live = _digests(name, state, local_origin)
        self._earlier = {
            (path, content): release.number
            for release in reversed(state.history)
            for old in [replace(state, live=release, announced=bool(release.pages))]
            for path, content in _digests(name, old, local_origin).items()
        }

    def compare(self, path: str, content: bytes) -> tuple[str, str] | None:
        """The code and detail of the problem with this file, if it has one."""
        served = digest([content])
        if self._live.get(path, served) == served:
            return None
        if number := self._earlier.get((path, served)):
            return "held_back", f"this is release {number}'s"
        return "rewritten", "it matches no release in the store"


def _digests(host: str, state: State, local_origin: str) -> dict[str, str]:
    site, policy = Site.of(host, state), state.policy
    if policy is None:
        return {}
    digests = {ROBOTS_PATH: digest([robots_txt(site, policy, local_origin)])}
    for name, page in site.pages.items():
        digests[f"/{name}.xml"] = digests[f"/{name}.xml.gz"] = page.digest
    if lone := lone_page(site):
        digests[INDEX_PATH] = lone.digest
    elif site.pages:
        digests[INDEX_PATH] = digest([index_xml(site, local_origin or policy.origin(host))])
    return digests
