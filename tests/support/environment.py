import os


def isolate():
    """Nothing may reach AWS, a metadata service or a proxy, however this machine is set up."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "WAYPOST_", "GITHUB_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing-secret",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        SAM_CLI_TELEMETRY="0",
    )
