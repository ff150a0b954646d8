"""Serve the built site to this machine alone, and open it: `make read`."""

import threading
import webbrowser
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@contextmanager
def serve(folder):
    """Serve a folder on a free port of the loopback address, and yield its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


if __name__ == "__main__":
    site = Path(__file__).parents[1] / "_build" / "html"
    if not (site / "index.html").exists():
        raise SystemExit(f"There is no site in {site}. Build it first, with `make book`.")
    with serve(site) as url, suppress(KeyboardInterrupt):
        print(f"The book is at {url}/ until you press Ctrl-C.", flush=True)
        webbrowser.open(url)
        threading.Event().wait()
