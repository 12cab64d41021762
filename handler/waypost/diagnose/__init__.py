"""Let people see what crawlers see: status, explain, verify and the preview."""
