"""The two Lambda functions."""
