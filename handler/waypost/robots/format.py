"""Write robots.txt."""

from collections.abc import Iterable, Mapping, Sequence

ALLOW_ALL = "User-agent: *\nDisallow:\n"
# Cloudflare's managed file puts "Allow: /" in front of ours. That ties with "Disallow: /"
# and wins, but loses to the longer "Disallow: /*".
BLOCK_ALL = "User-agent: *\nDisallow: /\nDisallow: /*\n"


def render_group(
    agents: Iterable[str],
    allow: Iterable[str] = (),
    disallow: Iterable[str] = (),
    crawl_delay: float | None = None,
    signals: Mapping[str, bool] | None = None,
) -> str:
    # Allow comes first for the old parsers that stop at the first match.
    rules = [f"Allow: {path}" for path in allow if path]
    rules += [f"Disallow: {path}" for path in disallow if path]
    lines = [f"User-agent: {agent}" for agent in agents]
    # Without a rule line the group would run on into the next one.
    lines += rules or ["Disallow:"]
    if signals:
        # After the rules, since some parsers end a group's agents at a line they do not know.
        stated = (f"{key}={'yes' if value else 'no'}" for key, value in signals.items())
        lines.append(f"Content-Signal: {', '.join(stated)}")
    if crawl_delay is not None:
        lines.append(f"Crawl-delay: {crawl_delay:g}")
    return "\n".join(lines) + "\n"


def with_sitemaps(rules: str, sitemaps: Sequence[str]) -> str:
    if not sitemaps:
        return rules
    lines = "".join(f"Sitemap: {url}\n" for url in sitemaps)
    return f"{rules}\n{lines}" if rules else lines
