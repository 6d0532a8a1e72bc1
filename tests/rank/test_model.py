"""Fetching and caching the embedding model's work."""

import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from rig.examples import WANTS_MIGRATION, WANTS_RELEASE, skill
from rig.relay_client import RelayClient
from rig.sandbox import wait_until
from spotter.rank import download
from spotter.rank.embedder import Embedder, VectorCache
from spotter.rank.live import LiveIndex
from spotter.rank.session import Session, onnxruntime
from spotter.rank.shared_model import SharedModel
from spotter.support.errors import SpotterError
from spotter.support.jobs import Jobs


@pytest.fixture
def hub(box, model_dir):
    """Serves the real files on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.may_answer.wait(60)
            server.paths.add(self.path)
            body = (model_dir / ("model.onnx" if "onnx" in self.path else "tokenizer.json")).read_bytes()
            body = server.damage(body)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{len(body)}"')
            self.send_header("X-Repo-Commit", download.REVISION)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.damage, server.may_answer = set(), bytes, threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        del box.env["SPOTTER_MODEL_DIR"], os.environ["SPOTTER_MODEL_DIR"]
        box.env["HF_ENDPOINT"] = os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def test_a_download_cut_short_is_not_used(box, hub):
    hub.damage = lambda body: body[:1_000_000]
    with pytest.raises(SpotterError, match="SPOTTER_MODEL_DIR"):
        download.ensure_model(box.spotter_home)
    assert download.needs_download(box.spotter_home)
    hub.damage = bytes
    assert len(Embedder(download.ensure_model(box.spotter_home), box.spotter_home).embed("hello")) == 384
    assert all(f"/resolve/{download.REVISION}/" in path for path in hub.paths)


def test_a_download_through_a_socks_proxy(box, hub):
    class Proxy(BaseHTTPRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            self.rfile.read(10)  # CONNECT, to an IPv4 address.
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            hub.finish_request(self.request, self.client_address)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy, socket.socket() as closed:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        closed.bind(("127.0.0.1", 0))
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        os.environ["ALL_PROXY"] = f"socks5://127.0.0.1:{proxy.server_port}"
        download.ensure_model(box.spotter_home)
        proxy.shutdown()
    assert not download.needs_download(box.spotter_home)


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
    cache = VectorCache(Embedder(model_dir, model_dir.parents[1]), db)
    cat, kitten, invoice = cache.vectors(["a cat", "a kitten", "an invoice"])
    assert cat @ kitten > cat @ invoice + 0.3
    assert cache.count_missing(["a cat", "a dog"]) == 1
    assert (cache.vectors(["a cat"])[0] == cat).all()


def test_a_prompt_is_ranked_by_meaning_when_the_catalog_moves_on_while_it_waits(db):
    first, second = (skill("one", "Does a thing."),), (skill("two", "Does another thing."),)

    class MovingModel(SharedModel):
        def load(self):
            live.prepare(second)
            return super().load()

    live = LiveIndex(MovingModel(db), Jobs(pytest.fail))
    assert live.get(first).is_semantic


def test_the_shared_weights_give_the_plain_models_vectors_and_recover_from_damage(box, model_dir):
    ids = np.array([[101, 0, 7592, 30_521, 102]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    plain = onnxruntime.InferenceSession(model_dir / "model.onnx").run(None, feed)[0][0]

    def vectors():
        return Session(model_dir / "model.onnx", download.FILES["model.onnx"][1], box.root).token_vectors(ids)

    assert np.array_equal(vectors(), plain)
    (weights,) = box.root.glob("prepared-*/weights")
    weights.write_bytes(b"cut short")
    assert np.array_equal(vectors(), plain)
    assert np.array_equal(vectors(), plain)
    assert weights.stat().st_size > 10**7
