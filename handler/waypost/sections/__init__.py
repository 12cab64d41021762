"""From one manifest to the pages of one section. Nothing here changes what is live."""
