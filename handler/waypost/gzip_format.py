"""Facts about gzip that readers and writers share."""

GZIP_MAGIC = b"\x1f\x8b"
# Makes zlib and ISA-L use the gzip wrapper in place of zlib's own.
GZIP_WBITS = 31
