"""Trace a line of the served robots.txt back to the line of the settings that wrote it."""

import re
import tomllib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from waypost.errors import Refused
from waypost.robots.agents import AI_CRAWLERS
from waypost.robots.parser import Group, parse_robots
from waypost.settings.policy import DEFAULTS_FILE, ROBOTS_FILE, SITE_FILE
from waypost.settings.schema import GroupTable, parse_site_file

_COMMENT_OR_STRING = re.compile(
    r"#[^\n]*"
    r'|"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"'
    r"|'''.*?'{3,5}|'[^']*'",
    re.DOTALL,
)
_KEYS = ("group", "agents", "allow", "disallow", "block_ai")
_AI_AGENTS = {agent.lower() for agents in AI_CRAWLERS.values() for agent in agents}

Place = tuple[str, int | None]
_UNKNOWN: Place = SITE_FILE, None


class _Table(NamedTuple):
    """A [[group]], and where its parts stand."""

    agents: frozenset[str]
    place: Place
    rules: dict[tuple[bool, str], Place]


class RuleOrigins:
    def __init__(self, files: Mapping[str, str], rules: str) -> None:
        """`rules` is the robots.txt that was made from `files`."""
        self._files = files
        self._rules = rules

    def of(self, line: int, agent: str = "") -> Place:
        """For a rule's line or a group's first. `agent` says which purpose of block_ai is meant."""
        if ROBOTS_FILE in self._files:
            return ROBOTS_FILE, line
        try:
            if self.is_from_block_ai(line):
                return self._in_block_ai(agent.lower())
            return self._places.get(line, _UNKNOWN)
        except Refused:
            # A newer Waypost accepted these settings.
            return _UNKNOWN

    def is_from_block_ai(self, line: int) -> bool:
        """That group is written last, and never names a crawler that a [[group]] names."""
        if ROBOTS_FILE in self._files or line < self._groups[-1].line:
            return False
        with suppress(Refused):
            is_ai = _agents(self._groups[-1]) & _AI_AGENTS
            return bool(is_ai) and line not in self._places
        return False

    @cached_property
    def _groups(self) -> list[Group]:
        return parse_robots(self._rules.encode()).groups or [Group(0)]

    @cached_property
    def _places(self) -> dict[int, Place]:
        """By line of robots.txt, for all that a [[group]] wrote."""
        tables: dict[frozenset[str], list[_Table]] = {}
        for name in self._stating("group"):
            for table in _tables(name, self._files[name]):
                tables.setdefault(table.agents, []).append(table)
        everyone = [table for agents, some in tables.items() if "*" in agents for table in some]
        places, seen = {}, Counter[frozenset[str]]()
        for group in self._groups:
            agents = _agents(group)
            # Two tables may have the same agents, and are then written in their order.
            if own := tables.get(agents, [])[seen[agents] :]:
                seen[agents] += 1
                places[group.line] = own[0].place
                for rule in group.rules:
                    key = _key(rule.allow, rule.pattern)
                    holders = (each for each in chain(own, everyone) if key in each.rules)
                    places[rule.line] = next((each.rules[key] for each in holders), own[0].place)
        return places

    def _in_block_ai(self, agent: str) -> Place:
        places: dict[str, Place] = {}
        for name in self._stating("block_ai"):
            text = self._files[name]
            lines = _many(_string_lines(text)["block_ai"])
            for purpose, line in zip(parse_site_file(name, text).block_ai, lines, strict=True):
                for blocked in ("", *AI_CRAWLERS[purpose]):
                    places.setdefault(blocked.lower(), (name, line))
        return places.get(agent) or places.get("") or _UNKNOWN

    def _stating(self, key: str) -> list[str]:
        """The files whose value for the key is in force, the host's own first."""
        sites = {n: parse_site_file(n, self._files.get(n, "")) for n in (SITE_FILE, DEFAULTS_FILE)}

        def having(key: str) -> list[str]:
            return [name for name, site in sites.items() if key in site.model_fields_set]

        inherits = any(sites[name].inherit_defaults for name in having("inherit_defaults")[:1])
        return having(key) if inherits else having(key)[:1]


def _tables(name: str, text: str) -> Iterator[_Table]:
    positions = _many(_string_lines(text)["group"])
    for table, lines in zip(parse_site_file(name, text).group, positions, strict=True):
        rules: dict[tuple[bool, str], Place] = {}
        for key, patterns in (("allow", table.allow), ("disallow", table.disallow)):
            for pattern, line in zip(patterns, _many(lines.get(key, [])), strict=True):
                rules.setdefault(_key(key == "allow", pattern), (name, line))
        yield _Table(_agents(table), (name, _many(lines["agents"])[0]), rules)


def _string_lines(text: str) -> dict[str, Any]:
    """The file's tables with each string replaced by its line, since tomllib keeps no positions."""
    starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def position(match: re.Match[str]) -> str:
        # Keys can be quoted too. An offset keeps any two of them apart, where a line would not.
        is_kept = match[0][0] == "#" or tomllib.loads(f"text = {match[0]}")["text"] in _KEYS
        return match[0] if is_kept else f'"{match.start()}"'

    def lines(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: lines(each) for key, each in value.items() if key in _KEYS}
        if isinstance(value, list):
            return list(map(lines, value))
        return bisect_right(starts, int(value)) if value.isdigit() else None

    found: dict[str, Any] = lines(tomllib.loads(_COMMENT_OR_STRING.sub(position, text)))
    return found


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _agents(group: Group | GroupTable) -> frozenset[str]:
    return frozenset(map(str.lower, group.agents))


def _key(allow: bool, pattern: str) -> tuple[bool, str]:
    """As the parser spells it, with escapes in upper case."""
    return allow, re.sub("%[0-9a-fA-F]{2}", lambda match: match[0].upper(), pattern)
