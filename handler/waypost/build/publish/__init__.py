"""From files on this machine to sources and a release, for `publish` and `check`."""
