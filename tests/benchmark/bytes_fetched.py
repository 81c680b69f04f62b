"""Serves each wheel on the loopback address, checks it by its URL, and prints what was fetched.

usage: python3 bytes_fetched.py KERNFIT WHEEL...
"""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def measure(kernfit: str, wheel: Path) -> str:
    size = wheel.stat().st_size
    asked_for: list[int] = []

    class Ranges(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            length = min(last + 1, size) - first
            asked_for.append(length)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{first + length - 1}/{size}")
            self.send_header("Content-Length", str(length))
            self.end_headers()
            with wheel.open("rb") as file:
                try:
                    self.connection.sendfile(file, first, length)
                except ConnectionError:
                    # kernfit hangs up on a member whose first bytes show that it holds no code.
                    self.close_connection = True

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{wheel.name}"
        check = [kernfit, "check", url, "--no-config", "--no-cache", "--gpu", "H100"]
        subprocess.run(check, check=True, stdout=subprocess.DEVNULL)
        server.shutdown()
    return f"| {wheel.name} | {size / 1e6:.1f} MB | {sum(asked_for) / 1e6:.1f} MB | {len(asked_for)} |"


if __name__ == "__main__":
    for path in sys.argv[2:]:
        print(measure(sys.argv[1], Path(path)))
