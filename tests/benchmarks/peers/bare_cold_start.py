"""The least that any such function must do: import its libraries and make one GET."""

import os

import boto3
import mangum  # noqa: F401
import starlette.applications  # noqa: F401

boto3.client("s3").get_object(Bucket="bench", Key="sites/example.com/robots.txt")["Body"].read()
os._exit(0)  # Shutting Python down is no part of a cold start.
