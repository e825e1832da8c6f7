"""Ringside's processes, started as a deployment would start them."""

import signal

import requests

from tests.manual import environment
from tests.servers import Server, free_port


def started(command, folder, port=None, **settings):
    """A `serve` command. Whatever address it names, it listens on a free port of loopback."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"
    serves = "--only" not in command or "web" in command
    return Server(
        [*command, "--host", "127.0.0.1", "--port", port],
        folder / f"{port}.log",
        lambda: not serves or requests.get(f"{url}/healthz", timeout=5).ok,
        url,
        stop_with=signal.SIGTERM,
        env=environment(**settings),
        cwd=folder,
    )


def token_header(token):
    return {"Authorization": f"Token {token.strip()}"}
