"""The ASGI app, for uvicorn and its kin."""

from waypost.app import create_app

app = create_app()
