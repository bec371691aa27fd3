"""A list of generated demo images, and a server on this computer that has them."""

import csv
import hashlib
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import cv2
import numpy as np

from dubito.demo import sources

XRAYS = 64


def radiograph(number):
    """The published name, the label and the file. Pneumonia turns the stripes at the upper left."""
    pixels = cv2.resize(np.random.default_rng(number).normal(110, 12, (16, 16)), (64, 64))
    label, child = ("normal", "bacterial", "normal", "viral")[number % 4], number // 4
    name, pixels[:, ::4] = f"IM-{number:04}-0001.jpeg", 240
    if label != "normal":
        name, pixels[:32, :32] = f"person{child}_{label}_{number}.jpeg", pixels[:32, :32].T.copy()
    return name, label, cv2.imencode(".jpg", pixels.astype(np.uint8))[1].tobytes()


class SampleServer(ThreadingHTTPServer):
    """`answers` has each path's content, or its status, or None to hang up."""

    request_queue_size = 32

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.asked = {}, []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.answers[self.path]
        if isinstance(answer, int):
            self.send_error(answer)
        elif answer is not None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *_):
        pass


@contextmanager
def served_samples(folder, monkeypatch):
    """While it lasts, the demos know of no address but this server's."""
    folder.mkdir()
    with SampleServer() as server:
        with (folder / "demo-sources.csv").open("w", newline="") as table:
            writer = csv.writer(table)
            writer.writerow(["set", "label", "url", "sha256", "bytes", "licence"])
            for name, label, content in map(radiograph, range(XRAYS)):
                server.answers[f"/{name}"] = content
                url = f"http://127.0.0.1:{server.server_port}/{name}"
                checksum = hashlib.sha256(content).hexdigest()
                writer.writerow(["chest", label, url, checksum, len(content), "CC0 (generated)"])
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(sources, "files", lambda _: folder)
        sources.listed_files.cache_clear()
        Thread(target=partial(server.serve_forever, 0.01)).start()
        try:
            yield server
        finally:
            server.shutdown()
            sources.listed_files.cache_clear()


def write_samples(folder, count=XRAYS):
    """Under names that say nothing, in folders within folders."""
    for number in range(count):
        path = folder / str(number % 3) / "deeper" / f"{number}.dat"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(radiograph(number)[2])
    return folder
