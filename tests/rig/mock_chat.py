"""A scripted endpoint for OpenAI's chat completions, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.mock_anthropic import ApiError
from rig.models import verdict


def judge_document(request):
    return json.loads(request["messages"][-1]["content"])


def completion(content, finish_reason="stop", prompt_tokens=100):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.judge_requests.append(request)
        self.server.keys.append(self.headers["authorization"])
        self.server.judge_may_answer.wait(60)
        reply = self.server.judge(request) if self.path == "/v1/chat/completions" else ApiError(404)
        status, body = 200, completion(reply)
        headers = {}
        if isinstance(reply, ApiError):
            status, body, headers = reply.status, {"error": reply.message}, reply.headers
        elif isinstance(reply, dict):
            body = reply
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


class MockChat(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.judge_requests, self.keys = [], []
        self.judge_may_answer = threading.Event()
        self.judge_may_answer.set()
        self.judge_picks()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def judge_picks(self, *ids):
        self.judge = lambda request: verdict(*ids)

    def handle_error(self, request, client_address):
        """A judge that has timed out hangs up."""

    def stop(self):
        self.judge_may_answer.set()
        self.shutdown()
        self.server_close()
