"""The builder function."""

import os

from waypost.aws.dispatch import Dispatcher
from waypost.config import Config

handler = Dispatcher(Config.from_env(os.environ))
