"""Downloads, from a stand-in for the hub on this computer."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from dubito.learning.model_io.downloads import SAM, NotDownloadedError, fetched, is_downloaded
from dubito.learning.tasks.whole_image.backbones import PUBLISHED
from dubito.steps import unwatched
from dubito.study.checkpoints.backbones import WEIGHTS

PATIENCE = 60
MEGABYTE = bytes(10**6)


class Handler(BaseHTTPRequestHandler):
    """It offers every file through Xet too, and sends `held_after` MB before it goes quiet."""

    def do_HEAD(self):
        hub, name = self.server, self.path.rpartition("/")[2]
        hub.requests.append((self.path, dict(self.headers)))
        self.megabytes = hub.megabytes if name == WEIGHTS else 0
        headers = {
            "Content-Length": self.megabytes * len(MEGABYTE) + 2,
            "ETag": hashlib.sha256(f"{name} {self.megabytes}".encode()).hexdigest(),
            "X-Repo-Commit": self.path.split("/")[-2],
            "X-Xet-Hash": "0" * 64,
            "X-Xet-Refresh-Route": f"{constants.ENDPOINT}/xet",
        }
        self.send_response(200)
        for header, value in headers.items():
            self.send_header(header, str(value))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        try:
            for sent in range(self.megabytes):
                if sent == self.server.held_after:
                    self.server.quiet.set()
                    self.server.go_on.wait(PATIENCE)
                self.wfile.write(MEGABYTE)
            self.wfile.write(b"{}")
        except ConnectionError:
            self.server.cut_off.set()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.megabytes, server.held_after = [], 1, None
    server.quiet, server.go_on, server.cut_off = (threading.Event() for _ in range(3))
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": False,
        "HF_HUB_DISABLE_XET": False,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.go_on.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("known", [SAM, *PUBLISHED.values()], ids=lambda known: known.title)
def test_only_the_pinned_files_are_asked_for_and_nothing_is_told(hub, monkeypatch, known):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    assert fetched(known, True, unwatched)[WEIGHTS].stat().st_size == len(MEGABYTE) + 2
    assert len(known.revision) == 40 and is_downloaded(known)
    for path, headers in hub.requests:
        assert path.startswith(f"/{known.repository}/resolve/{known.revision}/")
        assert not any(word in str(headers).lower() for word in ("torch", "agent/", "made-up"))
    hub.requests.clear()
    assert fetched(known, True, unwatched) and not hub.requests


@pytest.mark.parametrize("held_after", [0, 2])
def test_stop_returns_while_the_server_is_quiet_and_ends_the_transfer(hub, tmp_path, held_after):
    hub.megabytes, hub.held_after = 200, held_after
    with pytest.raises(NotDownloadedError, match="was stopped"):
        fetched(SAM, True, lambda done, _: not (hub.quiet.is_set() and done >= held_after / 2))
    hub.go_on.set()
    assert hub.cut_off.wait(PATIENCE)
    for thread in threading.enumerate():
        if thread.name == "dubito-download":
            thread.join(PATIENCE)
    assert not is_downloaded(SAM) and not list(tmp_path.rglob("*.incomplete"))
    hub.megabytes, hub.held_after = 1, None
    assert fetched(SAM, True, unwatched) and is_downloaded(SAM)
