"""The ASGI app, for uvicorn and its kin."""

import os

from waypost.config import Config
from waypost.service import create_app

app = create_app(Config.from_env(os.environ), background=True)
