"""built/<host>/state.json: the record of what is live, and the rules for changing it."""
