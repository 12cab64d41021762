"""From a manifest's files to batches of rows, column by column."""
