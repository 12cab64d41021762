"""HTTP: from a request to one of a host's prepared files."""
