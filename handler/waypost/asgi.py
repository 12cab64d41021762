"""The ASGI app, for uvicorn and its kin."""

import os

from waypost.app import create_app
from waypost.config import Config

app = create_app(Config.from_env(os.environ), background=True)
