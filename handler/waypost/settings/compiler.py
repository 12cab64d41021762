"""Combine a host's settings files into one policy, with warnings."""

from collections.abc import Mapping
from dataclasses import fields
from urllib.parse import unquote

from waypost.digests import digest_text
from waypost.errors import Refused
from waypost.findings import Findings
from waypost.hosts import WILDCARD
from waypost.limits import MAX_ROBOTS_BYTES
from waypost.robots.format import ALLOW_ALL, render_group
from waypost.robots.lint import lint
from waypost.robots.matcher import GOOGLEBOT, Matcher
from waypost.robots.parser import parse_robots
from waypost.settings.policy import DEFAULTS_FILE, ROBOTS_FILE, SITE_FILE, Policy
from waypost.settings.schema import Purpose, SiteFile, line_of, parse_site_file

AI_CRAWLERS: dict[Purpose, tuple[str, ...]] = {
    "training": (
        *("GPTBot", "ClaudeBot", "Google-Extended", "Applebot-Extended"),
        *("meta-externalagent", "Amazonbot", "CCBot", "Bytespider"),
    ),
    "search": (
        *("OAI-SearchBot", "Claude-SearchBot", "PerplexityBot"),
        *("Amzn-SearchBot", "meta-webindexer"),
    ),
    "user": (
        *("ChatGPT-User", "Claude-User", "Perplexity-User"),
        *("meta-externalfetcher", "Amzn-User"),
    ),
}


def rule_key(site_text: str) -> str | None:
    """The key by which a site.toml states rules of its own, if it does."""
    given = parse_site_file(SITE_FILE, site_text).model_fields_set
    return next((key for key in ("group", "block_ai") if key in given), None)


def compile_policy(host: str, files: Mapping[str, str], warnings: Findings) -> Policy:
    """`files` holds the text of whichever of the three settings files the host has."""
    site = merged_settings(host, files)
    uploaded = files.get(ROBOTS_FILE)
    if uploaded is None:
        rules = _render_rules(site)
    else:
        # An empty answer means the same, but looks like a failure.
        rules = uploaded.removesuffix("\n") + "\n" if uploaded.strip() else ALLOW_ALL
    robots = parse_robots(rules.encode())
    googlebot = sorted({str(rule) for rule in Matcher(robots, GOOGLEBOT).rules})
    policy = Policy(
        **site.model_dump(include={each.name for each in fields(Policy)}),
        rules=rules,
        declared=tuple(robots.sitemaps),
        basis=digest_text(
            site.scheme, site.timezone, *googlebot, *sorted(set(site.exclude) - {""})
        ),
        digest=digest_text(*(f"{name} {files[name]}" for name in sorted(files))),
    )
    size = len(policy.robots_txt(policy.origin(host), index=True, news=True).encode())
    if size > MAX_ROBOTS_BYTES:
        raise Refused(
            SITE_FILE if uploaded is None else ROBOTS_FILE,
            f"robots.txt would be {size:,} bytes, and crawlers stop reading at 500 KiB.",
            "Replace long lists of paths with prefixes or wildcards.",
        )
    for advice in lint(robots):
        place = find_rule(files, advice.subject, advice.line)
        warnings.add(advice.code, *place, advice.detail)
    return policy


def find_rule(files: Mapping[str, str], subject: str, line: int) -> tuple[str, int | None]:
    """The file and line that gave rise to a line of the served robots.txt."""
    if ROBOTS_FILE in files:
        return ROBOTS_FILE, line
    spellings = [f"{mark}{text}{mark}" for text in (subject, unquote(subject)) for mark in "\"'"]
    for name in (SITE_FILE, DEFAULTS_FILE):
        for number, text in enumerate(files.get(name, "").split("\n"), 1):
            if any(spelling in text for spelling in spellings):
                return name, number
    return SITE_FILE, None


def merged_settings(host: str, files: Mapping[str, str]) -> SiteFile:
    values: dict[str, object] = {"crawl": not host.startswith(WILDCARD)}
    for name in (DEFAULTS_FILE, SITE_FILE):
        parsed = parse_site_file(name, files.get(name, ""))
        for key in sorted(parsed.model_fields_set):
            if name == DEFAULTS_FILE and key in ("crawl", "alias_of"):
                cause = f"{key} cannot be set for every host at once."
                remedy = "Move it to the site.toml of each host that needs it."
                raise Refused(name, cause, remedy, line=line_of(files[name], key))
            values[key] = getattr(parsed, key)
    return SiteFile().model_copy(update=values)


def _render_rules(site: SiteFile) -> str:
    everyone = [group for group in site.group if "*" in group.agents]
    blocks = [] if everyone else [ALLOW_ALL]
    for group in site.group:
        sources = [*everyone, group] if group.inherit else [group]
        allow = dict.fromkeys(path for source in sources for path in source.allow)
        disallow = dict.fromkeys(path for source in sources for path in source.disallow)
        blocks.append(render_group(group.agents, allow, disallow, group.crawl_delay))
    # A group of its own is how a user exempts one crawler from block_ai.
    named = {agent.lower() for group in site.group for agent in group.agents}
    blocked = [
        agent
        for purpose, agents in AI_CRAWLERS.items()
        if purpose in site.block_ai
        for agent in agents
        if agent.lower() not in named
    ]
    if blocked:
        blocks.append(render_group(blocked, disallow=["/"]))
    return "\n".join(blocks)
