"""Reading, matching and writing robots.txt."""
