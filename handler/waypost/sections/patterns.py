"""The patterns that keep a URL out of the sitemap though its row is good."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from waypost.errors import quoted
from waypost.robots.format import render_group
from waypost.robots.matcher import matcher_for
from waypost.settings.policy import Policy

if TYPE_CHECKING:
    # Workers import this module, and would take twice as long to start.
    from waypost.settings.schema import SiteFile


class Unlisted:
    """Googlebot's robots rules, and `exclude`."""

    def __init__(self, policy: Policy, site: "SiteFile") -> None:
        self.rules = matcher_for(policy.rules)
        self._excluded = matcher_for(render_group(["*"], disallow=site.exclude))

    def among(self, paths: Sequence[str]) -> dict[int, tuple[str, str]]:
        """The code and detail for each of these sorted paths that is kept out, in order."""
        found = {
            index: ("disallowed", rule.over(paths[index]))
            for index, rule in self.rules.blocked_among(paths).items()
        }
        for index, rule in self._excluded.blocked_among(paths).items():
            detail = f"{quoted(paths[index])} matches {quoted(rule.pattern)} in exclude"
            found[index] = "excluded", detail
        return dict(sorted(found.items()))
