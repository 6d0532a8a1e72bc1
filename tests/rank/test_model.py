"""Fetching and caching the embedding model's work."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rig.examples import WANTS_MIGRATION, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import wait_until
from spotter.errors import SpotterError
from spotter.rank import download
from spotter.rank.embedder import Embedder, VectorCache


@pytest.fixture
def hub(box, model_dir):
    """Serves the real files on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.may_answer.wait(60)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            server.starts.append(start)
            body = (model_dir / ("model.onnx" if "onnx" in self.path else "tokenizer.json")).read_bytes()[start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(server.damage(body))

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts, server.damage, server.may_answer = [], bytes, threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        del box.env["SPOTTER_MODEL_DIR"], os.environ["SPOTTER_MODEL_DIR"]
        box.env["HF_ENDPOINT"] = os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def test_a_download_cut_short_is_not_used_and_resumes(box, hub):
    hub.damage = lambda body: body[:1_000_000]
    with pytest.raises(SpotterError, match="SPOTTER_MODEL_DIR"):
        download.ensure_model(box.spotter_home)
    assert download.needs_download(box.spotter_home)
    hub.damage = bytes
    assert len(Embedder(download.ensure_model(box.spotter_home)).embed("hello")) == 384
    assert hub.starts == [0, 1_000_000, 0]


def test_a_wrong_checksum_is_refused(box, hub):
    hub.damage = lambda body: body[::-1]
    with pytest.raises(SpotterError, match="checksum"):
        download.ensure_model(box.spotter_home)
    assert not any(box.spotter_home.rglob("model.*"))


def test_words_alone_rank_until_the_model_arrives(box, stocked, hub):
    box.configure(judge="none")
    hub.may_answer.clear()
    with RelayClient(box) as relay:
        first = relay.prompt(WANTS_RELEASE)
        assert "release-notes" in first["hookSpecificOutput"]["additionalContext"]
        assert "words alone" in first["systemMessage"]
        assert "words alone" not in relay.prompt(WANTS_MIGRATION)["systemMessage"]
        hub.may_answer.set()
        wait_until(lambda: box.rows("SELECT 1 FROM vectors"))


def test_each_text_is_embedded_once(db, model_dir):
    cache = VectorCache(Embedder(model_dir), db)
    cat, kitten, invoice = cache.vectors(["a cat", "a kitten", "an invoice"])
    assert cat @ kitten > cat @ invoice + 0.3
    assert cache.count_missing(["a cat", "a dog"]) == 1
    assert (cache.vectors(["a cat"])[0] == cat).all()
