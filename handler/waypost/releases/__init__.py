"""From sources to releases. Requests, events, the sweep and the CLI all come through here."""
