"""Streams from a server of the tests' own, on 127.0.0.1."""

import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest

import tensel as ts
from tests.support.videos import number_of, picture, write_clip
from tests.support.waiting import until


class Handler(SimpleHTTPRequestHandler):
    """Serves files, and at /live.FORMAT an endless stream of the server's `number`."""

    def do_GET(self):
        self.server.connections += 1
        if not self.path.startswith("/live."):
            return super().do_GET()
        kind = self.path.removeprefix("/live.").partition("?")[0]
        self.send_response(200)
        self.end_headers()
        with suppress(OSError, av.FFmpegError):
            self.stream(kind)

    def stream(self, kind):
        server, is_jpeg = self.server, kind == "mpjpeg"
        with av.open(self.wfile, "w", format=kind, container_options={"flush_packets": "1"}) as container:
            options = {} if is_jpeg else {"g": "5", "tune": "zerolatency"}
            video = container.add_stream("mjpeg" if is_jpeg else "libx264", 25, options, width=64, height=48)
            video.pix_fmt = "yuvj420p" if is_jpeg else "yuv420p"
            while server.state != "cut":
                if server.state == "live":
                    container.mux(video.encode(av.VideoFrame.from_ndarray(picture(server.number), "rgb24")))
                time.sleep(0.005)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, port=0, number=1):
    with ThreadingHTTPServer(("127.0.0.1", port), partial(Handler, directory=folder)) as server:
        server.state, server.number, server.connections = "live", number, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.state = "cut"
            server.shutdown()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def shows(camera, number):
    return camera.update() and number_of(ts.image_from_texture(camera.texture)) == number


@pytest.mark.parametrize("kind", ["mpegts", "mpjpeg"])
def test_a_stream_is_cut_and_restored(ctx, tmp_path, caplog, kind):
    with serving(tmp_path) as server:
        address = f" HTTP://me:s3cret@127.0.0.1:{server.server_port}/live.{kind}?key=s3cret\n"
        camera = ts.Camera(ctx, address, timeout=20)
        assert shows(camera, 1) and (camera.size, camera.status) == ((64, 48), "live")
        until(lambda: camera.update() and camera.frame_number > 30)
        assert server.connections == 1, "an unchanging picture is no fault"
    with camera:
        until(lambda: "cannot be opened" in caplog.text)
        camera.update()
        assert camera.status == "lost" and not camera.update() and not camera.step()
        assert number_of(ts.image_from_texture(camera.texture)) == 1
        assert server.url in camera.message and "s3cret" not in caplog.text
        with serving(tmp_path, server.server_port, number=7):
            until(lambda: shows(camera, 7))
            assert (camera.status, camera.message) == ("live", "")


def test_a_stream_that_falls_silent_is_opened_again(ctx, tmp_path):
    with serving(tmp_path) as server, ts.Camera(ctx, f"{server.url}/live.mpegts", timeout=0.3) as camera:
        server.state = "silent"
        until(lambda: server.connections > 1)
        camera.update()
        assert camera.message and not camera.update()
        server.number, server.state = 9, "live"
        until(lambda: shows(camera, 9))
        server.state = "silent"


@pytest.mark.parametrize("name", ["clip.m3u8", "clip.mp4"])
def test_a_file_on_a_server_plays_in_time_and_starts_over(ctx, tmp_path, name):
    write_clip(tmp_path / name, 10, **({"movflags": "faststart"} if name.endswith("mp4") else {}))
    with serving(tmp_path) as server:
        started = time.perf_counter()
        with ts.Camera(ctx, f"{server.url}/{name}") as camera:
            until(lambda: camera.update() and camera.frame_number >= 9)
            assert time.perf_counter() - started >= 9 / 25 and camera.fps == 25
            until(lambda: camera.update() and camera.frame_number >= 12)
            assert number_of(ts.image_from_texture(camera.texture)) == camera.frame_number % 10


def test_colours_arrive_as_they_were_sent(ctx, tmp_path):
    colours = np.uint8([[(220, 30, 30), (30, 220, 30)], [(30, 30, 220), (240, 240, 240)]])
    write_clip(tmp_path / "card.ts", pictures=[colours.repeat(16, 0).repeat(16, 1)] * 10)
    with serving(tmp_path) as server, ts.Camera(ctx, f"{server.url}/card.ts") as camera:
        assert np.abs(ts.image_from_texture(camera.texture)[8::16, 8::16].astype(int) - colours).max() < 6


def test_an_absent_stream_is_an_error_or_is_waited_for(ctx, tmp_path):
    (tmp_path / "page.html").write_text("<html>Log in</html>")
    with serving(tmp_path) as server:
        for name, message in ("absent.ts", "404"), ("page.html", "Invalid data"):
            with pytest.raises(ts.DeviceError, match=f"cannot be opened.*{message}.*Check its address"):
                ts.Camera(ctx, f"{server.url}/{name}")
    with ts.Camera(ctx, f"{server.url}/live.mpegts", required=False) as camera:
        assert not camera.update()
        with serving(tmp_path, server.server_port, number=4):
            until(lambda: shows(camera, 4))
    with pytest.raises(ts.InputError, match="cannot read file://"):
        ts.Camera(ctx, (tmp_path / "page.html").as_uri())
