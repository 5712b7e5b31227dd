"""Providers on loopback that check credentials as the real ones do, and never give the same answer twice."""

import base64
import hashlib
import json
import threading
from collections.abc import Callable, Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import turns
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from turns import Json, Turn
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side

KEY = "CANARY-provider-key-0123456789"
AWS_KEY_ID = "AKIACANARY0123456789"
AWS_SECRET = "CANARY/aws/secret/0123456789abcdefghijkl"
ACCOUNT_SECRET = "CANARY-account-secret-0123456789"
ACCESS_TOKEN = "CANARY-access-token-0123456789"


def weather(request: Json) -> Turn:
    """Calls the tool if there is one, and answers once it has the result."""
    history = json.dumps([request.get("messages"), request.get("input")])
    if request.get("tools") and "sunny" not in history:
        return turns.call("get_weather", city="Paris")
    return Turn(f"It is sunny in Paris ({turns.new_id('')}).")


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, model: Callable[[Json], Turn] = weather) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: StandIn

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith("/openid-configuration"):
            tenant = "https://login.microsoftonline.com/" + path.split("/")[1]
            endpoints = {f"{kind}_endpoint": f"{tenant}/oauth2/v2.0/{kind}" for kind in ("token", "authorization")}
            self.send_json({"issuer": f"{tenant}/v2.0", **endpoints})
        elif path.endswith("/token") and ACCOUNT_SECRET.encode() in body:
            self.send_json({"access_token": ACCESS_TOKEN, "token_type": "Bearer", "expires_in": 3599})
        elif not self.is_authorised(body):
            self.send_json({"message": "bad credentials", "error": {"message": "bad credentials"}}, 403)
        elif self.headers["upgrade"]:
            self.converse()
        elif path.endswith(("/chat/completions", "/responses", "/messages", "GenerateContent", "/converse-stream")):
            self.send_turn(path, self.server.model(json.loads(body)))
        else:
            self.serve_files(path, body)

    do_GET = do_POST

    def is_authorised(self, body: bytes) -> bool:
        authorization = self.headers.get("authorization", "")
        if self.path.startswith("/model/"):
            return authorization.endswith(f"Signature={self.signature(authorization, body)}")
        if "/publishers/" in self.path or "/deployments/" in self.path:
            return authorization == f"Bearer {ACCESS_TOKEN}"
        sent = (authorization.removeprefix("Bearer "), self.headers["x-api-key"], self.headers["x-goog-api-key"])
        return KEY in sent or self.path.startswith("/upload/session")

    def signature(self, authorization: str, body: bytes) -> str:
        """What AWS's own signer makes of the request as it arrived."""
        names = authorization.partition("SignedHeaders=")[2].partition(",")[0].split(";")
        url = f"https://{self.headers['host']}{self.path}"
        request = AWSRequest(self.command, url, {name: self.headers.get(name, "") for name in names}, body)
        request.context["timestamp"] = self.headers.get("x-amz-date", "")
        signer = SigV4Auth(Credentials(AWS_KEY_ID, AWS_SECRET), "bedrock", "us-east-1")
        return str(signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request))

    def send_turn(self, path: str, turn: Turn) -> None:
        if path.endswith("/converse-stream"):
            return self.send(turns.converse(turn), {"content-type": "application/vnd.amazon.eventstream"})
        writers = {"completions": turns.chat, "responses": turns.responses, "messages": turns.messages}
        self.send(writers.get(path.rpartition("/")[2], turns.gemini)(turn), {"content-type": "text/event-stream"})

    def converse(self) -> None:
        """OpenAI Realtime or Gemini Live."""
        key = self.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        head = f"HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: {accept}\r\n\r\n"
        self.wfile.write(head.encode())
        self.close_connection = True
        socket, is_gemini = Protocol(Side.SERVER), "Bidi" in self.path
        while received := self.connection.recv(65536):
            socket.receive_data(received)
            for frame in socket.events_received():
                if isinstance(frame, Frame) and frame.opcode == Opcode.TEXT:
                    for event in (turns.live if is_gemini else turns.realtime)(
                        json.loads(bytes(frame.data)), weather({})
                    ):
                        (socket.send_binary if is_gemini else socket.send_text)(json.dumps(event, indent=2).encode())
            self.wfile.write(b"".join(socket.data_to_send()))

    def serve_files(self, path: str, body: bytes) -> None:
        name = turns.new_id("")
        if path.startswith("/upload/session"):
            file = {"name": f"files/{name}", "sizeBytes": str(len(body))}
            self.send_json({"file": file}, headers={"x-goog-upload-status": "final"})
        elif path.startswith("/upload/"):
            self.send([], {"x-goog-upload-url": f"{self.server.url}/upload/session?upload_id={name}"})
        elif path == "/v1/files":
            self.send_json({"id": f"file-{name}", "object": "file"})
        elif path.endswith("/results"):
            line = {"custom_id": name, "result": {"type": "expired"}}
            self.send([json.dumps(line).encode() + b"\n"], {"content-type": "application/x-jsonl"})
        elif "/batches" in path:
            results = f"{self.server.url}/v1/messages/batches/msgbatch_1/results"
            self.send_json({"id": "msgbatch_1", "processing_status": "ended", "results_url": results})
        elif path.endswith("/count_tokens"):
            self.send_json({"input_tokens": 9})
        else:
            self.send_json({"error": {"message": f"no such path: {path}"}}, 404)

    def send_json(self, body: Json, status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.send([json.dumps(body).encode()], {"content-type": "application/json", **(headers or {})}, status)

    def send(self, chunks: Iterable[bytes], headers: dict[str, str], status: int = 200) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [*chunks, b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
