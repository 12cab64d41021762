"""Where sources and releases are kept: a directory or an S3 bucket."""
