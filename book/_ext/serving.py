"""Serve the built site on loopback: for `make serve`, the browser tests and a benchmark."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SITE = Path(__file__).parents[2] / "_build" / "html"


class _Handler(SimpleHTTPRequestHandler):
    # A browser refuses a module under the type that some systems give these files.
    extensions_map = {
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
    }

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def served(folder: Path = SITE, port: int = 0) -> Iterator[str]:
    """Serve the folder for as long as the block lasts, and yield its address."""
    with ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def chromium() -> Iterator[Any]:
    """Yield the system's Chromium, under Playwright."""
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        raise RuntimeError("install Chromium, or give its path in the variable CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


if __name__ == "__main__":
    port = int(os.environ.get("PORT", 8000))
    try:
        with served(port=port) as address, suppress(KeyboardInterrupt):
            print(f"The book is at {address}/ until you press Ctrl-C.", flush=True)
            threading.Event().wait()
    except OSError as error:
        raise SystemExit(f"Port {port}: {error.strerror}. Try `make serve PORT=8080`.") from None
