"""Stands in for a model on loopback, and never says the same twice. It prints its URL."""

import gzip
import json
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text, kind = f"Well, {secrets.token_hex(3)}.", "application/json"
        if self.path.endswith("/messages"):
            body = json.dumps(
                {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
            )
        elif request.get("stream"):
            chunk = {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": "stop"}]}
            body, kind = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", "text/event-stream"
        else:
            message = {"role": "assistant", "content": text}
            body = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(body.encode()))


server = HTTPServer(("127.0.0.1", 0), Model)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
