"""Turn site.toml, _defaults.toml and robots.txt into a policy."""
