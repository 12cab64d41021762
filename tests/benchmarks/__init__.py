"""`make bench`: Waypost and its peers, side by side in one run."""
