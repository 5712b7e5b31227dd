"""A stand-in for OpenAI's Chat API on loopback. No two answers are alike, so one from the wrong scope shows."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-of-the-stand-in-provider"


class Provider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Chat)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.asked: list[str] = []


class Chat(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.headers["authorization"] != f"Bearer {KEY}":
            return self.send_error(401)
        self.server.asked.append(request["messages"][-1]["content"])
        words = ["Answer ", secrets.token_hex(4), "."]
        head = {"id": "chatcmpl-1", "created": 1, "model": request["model"]}
        if request.get("stream"):
            choices = [{"index": 0, "delta": {"content": word}} for word in words]
            choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
            events = [json.dumps({**head, "object": "chat.completion.chunk", "choices": [each]}) for each in choices]
            kind, body = "text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        else:
            choice = {"index": 0, "message": {"role": "assistant", "content": "".join(words)}, "finish_reason": "stop"}
            kind, body = "application/json", json.dumps({**head, "object": "chat.completion", "choices": [choice]})
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[Provider]:
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
