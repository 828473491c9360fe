"""Serves a folder on the loopback address, in parts as a cloud store does: `range_server.py FOLDER`.

It prints its port, and adds the size of each reply to the folder's file `sent`. It is a process of its own,
since GDAL would hold Python's lock while it waits for a thread.
"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np

FOLDER = Path(sys.argv[1])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        path = FOLDER / Path(unquote(address.path)).name
        if not path.is_file():
            return self.send_error(404)
        if path.stem == "private" and address.query != "signature=s3cret":
            return self.send_error(403)
        whole = body = np.memmap(path, mode="r")
        if path.stem == "whole" or not self.headers["Range"]:
            self.send_response(200)
        else:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body = whole[first : last + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        if not self.headers["Range"]:
            return None  # GDAL asks so for the size, and hangs up after the headers.
        with (FOLDER / "sent").open("a") as log:
            print(len(body), file=log)
        return self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
