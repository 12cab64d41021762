"""Read a host's state and sources in the one safe order, and swap the state."""

from dataclasses import dataclass, replace

from waypost.hosts import is_site, wildcards_for
from waypost.sources import SITES, Sources, list_sources
from waypost.state.codec import decode, encode
from waypost.state.model import State
from waypost.stores.base import Store

BUILT = "built/"


@dataclass(frozen=True, slots=True)
class Snapshot:
    host: str
    state: State
    version: str | None
    sources: Sources

    @property
    def is_known(self) -> bool:
        return self.sources.exist or self.state.policy is not None


def state_key(host: str) -> str:
    return f"{BUILT}{host}/state.json"


def read_state(store: Store, host: str) -> tuple[State, str | None]:
    blob = store.read(state_key(host))
    if blob is None:
        return State(), None
    return decode(blob.data, f"{store.location}/{state_key(host)}"), blob.version


def look(store: Store, host: str) -> Snapshot:
    # The state comes first. Whoever acts on a newer listing must then change the state,
    # which fails our swap. The other way round, an old listing could undo their work.
    state, version = read_state(store, host)
    return Snapshot(host, state, version, list_sources(store, host))


def look_as_served(store: Store, host: str) -> Snapshot:
    """The host's own snapshot, or that of the wildcard which answers for it."""
    own = look(store, host)
    if own.is_known and not own.state.is_vacant:
        return own
    covering = (look(store, name) for name in wildcards_for(host))
    return next((each for each in covering if each.is_known), own)


def swap(store: Store, snapshot: Snapshot, state: State) -> Snapshot:
    """Replace the state, unless someone else has since the snapshot: that is a Conflict."""
    state = replace(state, revision=snapshot.state.revision + 1)
    version = store.swap(state_key(snapshot.host), encode(state), snapshot.version)
    return replace(snapshot, state=state, version=version)


def all_hosts(store: Store) -> list[str]:
    """A host whose sources are all deleted still has rules in force, so built/ counts too."""
    return sorted(filter(is_site, {*store.folders(SITES), *store.folders(BUILT)}))
