import gc
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np
import pytest

from echocast.data.files import downloads

STORM_FILE = "vil/2019/SEVIR_VIL_STORMEVENTS_2019_0101_0630.h5"
HEADER = (
    "id,file_name,file_index,img_type,time_utc,minute_offsets,event_type,"
    "llcrnrlat,llcrnrlon,urcrnrlat,urcrnrlon,proj"
)


@pytest.fixture
def catalogue_text():
    """Three VIL events and one infrared row. The corners are 384 km apart around 38 N, 98 W."""
    offsets = ":".join(map(str, range(-118, 123, 5)))
    corners = "36.25362,-100.14124,39.70547,-95.75548"
    rows = [
        ("S1", 0, "ir069", "2019-05-12 18:30:00", "Hail", corners),
        ("S1", 0, "vil", "2019-05-12 18:30:00", "Hail", corners),
        ("S2", 1, "vil", "2019-06-01 00:55:00", "Tornado", corners),
        ("S3", 2, "vil", "2019-01-19 03:00:00", "", "28.8,-91.9,32.0,-87.6"),
    ]
    lines = [
        f"{event},{STORM_FILE},{index},{sensor},{time},{offsets},{kind},{box},+proj=laea"
        for event, index, sensor, time, kind, box in rows
    ]
    return "\n".join([HEADER, *lines, ""])


@pytest.fixture
def write_sevir():
    """Write a native file. Event i has code 100 + i in the south-west corner of its frame 2."""

    def write(path, ids=("S1", "S2", "S3"), side=48, **storage):
        path.parent.mkdir(parents=True, exist_ok=True)
        vil = np.zeros((len(ids), side, side, 49), np.uint8)
        vil[:, 0, 0, 2] = 100 + np.arange(len(ids))
        vil[:, -1, -1, 0] = 255
        with h5py.File(path, "w") as file:
            file.create_dataset("vil", data=vil, **storage)
            file["id"] = np.array(ids, "S")
        return path

    return write


@pytest.fixture
def bucket(tmp_path, write_sevir, catalogue_text):
    """A folder laid out as the public bucket is."""
    folder = tmp_path / "bucket"
    write_sevir(folder / "data" / STORM_FILE)
    (folder / "CATALOG.csv").write_text(catalogue_text, encoding="utf-8")
    return folder


class _Files(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self._reply("")

    def do_GET(self):
        fault = self.server.faults.pop(0) if self.server.faults else ""
        body = self._reply(fault)
        self.server.sent += len(body)
        if fault in ("stall", "cut"):
            body = body[: len(body) // 2]
        self.wfile.write(bytes(len(body)) if fault == "wrong bytes" else body)
        if fault == "stall":
            self.server.stalled.set()
            self.server.finished.wait()

    def _reply(self, fault):
        path = self.server.folder / self.path.lstrip("/")
        if fault == "busy" or not path.is_file():
            self.send_error(503 if fault else 404)
            return b""
        body = path.read_bytes()
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.send_response(206 if span and fault != "no ranges" else 200)
        if span and fault != "no ranges":
            self.send_header("Content-Range", f"bytes {span[1]}-{span[2]}/{len(body)}")
            body = body[int(span[1]) : int(span[2]) + 1]
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body


@pytest.fixture
def web(bucket, monkeypatch):
    """Serve `bucket` on the loopback. Each GET takes the next of `web.faults`, if any is left."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "PAUSE_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Files) as server:
        server.folder, server.faults, server.sent = bucket, [], 0
        server.stalled, server.finished = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *arguments: None
        monkeypatch.setattr("echocast.data.datasets.sevir_bucket.BUCKET", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        gc.disable()  # Collecting h5py objects in the server's thread would wait on h5py's lock.
        yield server
        gc.enable()
        server.finished.set()
        server.shutdown()
