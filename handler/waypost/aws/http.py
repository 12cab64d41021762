"""The HTTP function."""

import os

from waypost.aws.adapter import Adapter
from waypost.config import Config
from waypost.service import create_app

handler = Adapter(create_app(Config.from_env(os.environ), background=False))
