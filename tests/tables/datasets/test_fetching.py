import gzip
import hashlib
import json
import socket
import threading
import urllib.request
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kanbench.errors import InputError
from kanbench.tables.datasets import fetching
from kanbench.tables.datasets.dataset import load_dataset

ARFF = b"@relation t\n@attribute x numeric\n@attribute y numeric\n@data\n" + b"".join(
    b"%d,%d\n" % (x, x * x) for x in range(50)
)
COLUMN = {"data_type": "numeric", "is_target": "false", "is_ignore": "false", "is_row_identifier": "false"}
ANSWERS = {
    "data_set_description": {
        **{"id": "1", "name": "t", "version": "1", "status": "active", "format": "ARFF", "description": ""},
        **{"url": "https://openml.invalid/t.arff", "md5_checksum": hashlib.md5(ARFF).hexdigest()},
    },
    "data_features": {"feature": [COLUMN | {"index": str(j), "name": name} for j, name in enumerate("xy")]},
    "data_qualities": {"quality": [{"name": "NumberOfInstances", "value": "50"}]},
}


class OpenML(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = self.server.fault if self.path.endswith(".arff") else None
        content = gzip.compress(ARFF if self.path.endswith(".arff") else json.dumps(ANSWERS).encode())
        if fault != "silent":
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            is_chunked = fault == "cut chunk"
            self.send_header(
                *(("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", len(content)))
            )
            self.end_headers()
            self.wfile.write(b"fff\r\n" * is_chunked + (content[:60] if fault else content))
        if fault in ("silent", "stalled"):
            self.server.ended.wait(10)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A stand-in for OpenML on loopback, to which every request of urllib goes."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), OpenML)
    server.ended = threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    class ToLoopback(urllib.request.BaseHandler):
        def https_request(self, request):
            request.full_url = f"http://127.0.0.1:{server.server_port}{request.selector}"
            return request

        http_request = https_request

    urllib.request.install_opener(urllib.request.build_opener(ToLoopback, urllib.request.ProxyHandler({})))
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr(fetching, "_SILENCE_SECONDS", 0.3)
    monkeypatch.setattr("time.sleep", lambda _: None)  # between retries
    yield server
    urllib.request.install_opener(None)
    server.ended.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("cut", "cut short"), ("cut chunk", "cut short"), ("stalled", "timed out"), ("silent", "timed out")],
)
def test_a_broken_download_ends_in_a_message_and_can_be_tried_again(server, fault, reason):
    server.fault = fault
    with pytest.raises(InputError, match=f"dataset 1 cannot be fetched .*{reason}.*dataset.path=FILE"):
        load_dataset({"openml": 1, "targets": "y"})
    assert socket.getdefaulttimeout() is None
    server.fault, fetching._SILENCE_SECONDS = None, 30
    assert load_dataset({"openml": 1, "targets": "y"}).y.y.tolist() == [x * x for x in range(50)]


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """A small stand-in for the wheel, and the list of its downloads."""
    path, content, downloads = tmp_path / "w.whl", b"x,y\n1,2\n", []
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("f/a.csv", content)
    files = {"a.csv": hashlib.sha256(content).hexdigest()}
    manifest = {"requirement": "w", "sha256": fetching.checksum(path), "folder": "f", "files": files}
    monkeypatch.setattr(fetching, "manifest", lambda: manifest)
    monkeypatch.setattr(fetching, "_download_wheel", lambda _: downloads.append(path) or path)
    monkeypatch.setenv("KANBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("KANBENCH_DATA", raising=False)
    return path, downloads


def test_the_cache_is_filled_once_and_mended_when_damaged(wheel):
    fetching.benchmark_file("a.csv")
    fetching.benchmark_file("a.csv").write_text("changed")
    assert len(wheel[1]) == 1
    assert fetching.benchmark_file("a.csv").read_text() == "x,y\n1,2\n"


def test_a_changed_wheel_or_file_is_refused(wheel, tmp_path):
    wheel[0].write_bytes(wheel[0].read_bytes() + b"\0")
    with pytest.raises(InputError, match="published SHA-256"):
        fetching.benchmark_file("a.csv")
    (tmp_path / "a.csv").write_text("changed")
    with pytest.raises(InputError, match="differs from the published file"):
        fetching.benchmark_file("a.csv", str(tmp_path))
