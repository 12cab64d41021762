"""One reader for each manifest format. All give batches of rows, column by column."""
