"""Why a URL may or may not be crawled, and why it is or is not in the sitemap.

The names of these fields are public: they appear in --json.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from waypost.diagnose.status import broken_alias
from waypost.errors import Misuse, Refused, quoted
from waypost.findings import ADVICE
from waypost.hosts import normalise_host, without_localhost
from waypost.robots.format import BLOCK_ALL
from waypost.robots.matcher import GOOGLEBOT, Matcher
from waypost.robots.parser import Rule, parse_robots, product_token
from waypost.settings.compiler import find_rule
from waypost.settings.policy import INDEX_PATH, Policy
from waypost.sitemaps.format import entry_of, escape_url
from waypost.sitemaps.pages import page_name
from waypost.state.jobs import current, jobs, settings_are_due
from waypost.state.model import SETTINGS, Settings
from waypost.state.objects import locate_place, read_left_out, read_page, read_report
from waypost.state.snapshots import Snapshot, resolve_host, source_of_rules
from waypost.stores.base import Store
from waypost.urls import BadUrl, normalise_url
from waypost.web.documents import lone_page
from waypost.web.host_cache import CachedHost

_MAX_REASONS = 10


@dataclass(frozen=True, slots=True)
class RuleMatch:
    rule: str
    file: str
    line: int | None


@dataclass(frozen=True, slots=True)
class Listing:
    section: str
    page: str
    lastmod: str | None


@dataclass(frozen=True, slots=True)
class Omission:
    section: str
    code: str
    message: str
    detail: str
    file: str | None
    line: int | None
    remedy: str


@dataclass(frozen=True, slots=True)
class Explanation:
    url: str
    agent: str
    allowed: bool
    group: list[str]  # its agents
    group_reason: str
    winner: RuleMatch | None
    beaten: list[RuleMatch]
    listed: bool
    listings: list[Listing]
    left_out: list[Omission]
    notes: list[str]
    ok: bool = True


def explain(store: Store, given: str, agent: str = GOOGLEBOT) -> Explanation:
    scheme, host, path = _split(given)
    snapshot, settings = _live(store, host)
    policy = settings.policy
    scheme = scheme or policy.scheme
    notes = list(_notes(snapshot, policy, host, scheme))
    source = source_of_rules(store, snapshot)
    if source is None or source.state.live.settings is None:
        raise Refused(host, *broken_alias(policy))
    settings = source.state.live.settings
    agent = _token(agent)
    matcher, reason = _matcher(settings.policy, agent)
    rules = list(dict.fromkeys(matcher.matching(path)))
    matches = [_locate(settings, rule) for rule in rules]
    is_served = policy.serves_sitemaps and scheme == policy.scheme
    listings = list(_listings(store, snapshot, policy, path)) if is_served else []
    url = f"{scheme}://{host}{path}"
    wanted = {url, path} if scheme == policy.scheme else {url}
    left_out = [] if listings else list(_omissions(store, snapshot, wanted))
    if is_served and not listings and not left_out:
        notes.append("No manifest of the live release holds this URL.")
        twin = path[:-1] if path.endswith("/") else path + "/"
        if twin and any(_listings(store, snapshot, policy, twin)):
            notes.append(f"{twin} is listed, and to a crawler that is another URL.")
    return Explanation(
        url,
        agent,
        allowed=not rules or rules[0].allow,
        group=list(dict.fromkeys(each for group in matcher.groups for each in group.agents)),
        group_reason=reason,
        winner=matches[0] if matches else None,
        beaten=matches[1:],
        listed=bool(listings),
        listings=listings,
        left_out=left_out[:_MAX_REASONS],
        notes=notes,
    )


def _split(given: str) -> tuple[str, str, str]:
    """The scheme if one is given, the host and the path."""
    text = given.strip()
    has_scheme = re.match(r"(?i)[a-z]+://", text)
    try:
        if text.startswith("/"):
            raise BadUrl(f"{quoted(text)} names no host")
        url = normalise_url(text if has_scheme else f"https://{text}", "https://")
    except BadUrl as error:
        raise Misuse(f"{error}. Give a full URL, such as https://example.com/page.") from None
    scheme, _, authority, rest = url.split("/", 3)
    host = normalise_host(authority) or authority
    is_plain = bool(has_scheme) and host == without_localhost(host)
    if host != authority.removesuffix(".") and host == without_localhost(host):
        raise Misuse(
            f"Each port has a robots.txt of its own, and Waypost serves {host}'s default one."
        )
    return scheme[:-1] if is_plain else "", without_localhost(host), "/" + rest


def _token(agent: str) -> str:
    """Crawlers look for their short name, also when people paste the whole User-Agent."""
    inner = re.search(r"compatible; *([A-Za-z_-]+)", agent)
    token = inner[1] if inner else product_token(agent.strip())
    if not token and agent.strip() != "*":
        raise Misuse(f"{quoted(agent)} is no crawler's name. Give one such as Googlebot.")
    return token or "*"


def _live(store: Store, host: str) -> tuple[Snapshot, Settings]:
    snapshot = resolve_host(store, host)
    if snapshot.state.live.settings:
        return snapshot, snapshot.state.live.settings
    if snapshot.is_known:
        remedy = f"Run waypost build {snapshot.host}, which also says if it is refused."
        raise Refused(snapshot.host, "Nothing of this host is live yet.", remedy)
    raise Refused(host, f"It is not in {store.location}.", "waypost status lists the hosts.")


def _matcher(policy: Policy, agent: str) -> tuple[Matcher, str]:
    robots = parse_robots((policy.rules if policy.crawl else BLOCK_ALL).encode())
    matcher = Matcher(robots, agent)
    if matcher.is_named:
        return matcher, f"It names {agent}, so the * rules do not apply."
    # Googlebot-Image, -News and -Video answer to Googlebot as well.
    if agent.lower().startswith("googlebot-") and (parent := Matcher(robots, GOOGLEBOT)).is_named:
        return parent, f"No group names {agent}, which then obeys {GOOGLEBOT}'s."
    if matcher.groups:
        return matcher, f"No group names {agent}, so * applies."
    return matcher, f"No group names {agent} and there is no * group."


def _locate(settings: Settings, rule: Rule) -> RuleMatch:
    if not settings.policy.crawl:
        return RuleMatch(str(rule), "crawl = false", None)
    return RuleMatch(str(rule), *find_rule(settings.files, rule.pattern, rule.line))


def _notes(snapshot: Snapshot, policy: Policy, host: str, scheme: str) -> Iterator[str]:
    if snapshot.host != host:
        yield f"{host} falls under the wildcard {snapshot.host}, which has no sitemaps."
    if not policy.crawl:
        yield "crawl is false: everything is blocked and no sitemap is served."
    elif policy.alias_of:
        yield f"{host} is an alias: it has the rules of {policy.alias_of}, and no sitemap."
    elif scheme != policy.scheme:
        yield f"This host's sitemap lists {policy.scheme} URLs only."
    if settings_are_due(snapshot) or jobs(snapshot):
        yield "A newer upload is not built yet. This is the live release."
    for name in (SETTINGS, *sorted(snapshot.sources.sections)):
        if (seen := current(snapshot, name)) and seen.refusal:
            yield f"The last upload was refused. {seen.refusal}"


def _listings(store: Store, snapshot: Snapshot, policy: Policy, path: str) -> Iterator[Listing]:
    origin = policy.origin(snapshot.host)
    is_lone = lone_page(CachedHost.of(snapshot.host, snapshot.state)) is not None
    start = f"<url><loc>{escape_url(origin + path)}</loc>"
    for name, section in sorted(snapshot.state.live.sections.items()):
        for page in section.pages:
            for line in read_page(store, page) if page.start <= path <= page.last else ():
                if line.startswith(start):
                    at = INDEX_PATH if is_lone else f"/{page_name(name, page.number)}.xml.gz"
                    yield Listing(name, origin + at, entry_of(line).lastmod or None)


def _omissions(store: Store, snapshot: Snapshot, urls: set[str]) -> Iterator[Omission]:
    for name, section in sorted(snapshot.state.live.sections.items()):
        rows = [row for row in read_left_out(store, section.left_out) if row.url in urls]
        report = read_report(store, section.report) if rows else None
        files = report.files if report else ()
        for row in rows[:_MAX_REASONS]:
            message, remedy = ADVICE[row.code]
            first = files[0].name if len(files) == 1 else None
            file, line = locate_place(row.place, files) or (first, None)
            yield Omission(name, row.code, message, row.detail, file, line, remedy)
