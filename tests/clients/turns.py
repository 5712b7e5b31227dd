"""One model turn, written out as each provider's stream."""

import json
import struct
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass
class Turn:
    """Text, or a call of `tool` whose arguments are `text`."""

    text: str
    tool: str | None = None

    def pieces(self) -> list[str]:
        """Short enough that any path is split across events."""
        return [self.text[at : at + 7] for at in range(0, len(self.text), 7)]


def call(tool: str, **arguments: Any) -> Turn:
    return Turn(json.dumps(arguments), tool)


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def data(payload: Json) -> bytes:
    return f"data: {json.dumps(payload)}\n\n".encode()


def event(kind: str, **fields: Any) -> bytes:
    return f"event: {kind}\n".encode() + data({"type": kind, **fields})


def chat(turn: Turn) -> Iterator[bytes]:
    frame = {"id": new_id("chatcmpl-"), "object": "chat.completion.chunk", "created": 1, "model": "m"}

    def chunk(delta: Json, finish: str | None = None) -> bytes:
        return data({**frame, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    yield chunk({"role": "assistant"})
    if turn.tool:
        start = {"index": 0, "id": new_id("call_"), "type": "function", "function": {"name": turn.tool}}
        yield chunk({"tool_calls": [start]})
    for piece in turn.pieces():
        yield chunk(
            {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} if turn.tool else {"content": piece}
        )
    yield chunk({}, "tool_calls" if turn.tool else "stop")
    yield b"data: [DONE]\n\n"


def responses(turn: Turn) -> Iterator[bytes]:
    response = {"id": new_id("resp_"), "object": "response", "created_at": 1, "model": "m", "output": []}
    item: Json = {"id": new_id("item_"), "status": "completed"}
    if turn.tool and turn.text.startswith("{"):
        item |= {"type": "function_call", "call_id": new_id("call_"), "name": turn.tool, "arguments": turn.text}
        empty, delta = {"arguments": ""}, "function_call_arguments"
    elif turn.tool:
        item |= {"type": "custom_tool_call", "call_id": new_id("call_"), "name": turn.tool, "input": turn.text}
        empty, delta = {"input": ""}, "custom_tool_call_input"
    else:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
        empty, delta = {}, "output_text"
    yield event("response.created", response=response)
    yield event("response.output_item.added", output_index=0, item=item | (empty or {"content": []}))
    for piece in turn.pieces():
        yield event(f"response.{delta}.delta", item_id=item["id"], output_index=0, content_index=0, delta=piece)
    yield event("response.output_item.done", output_index=0, item=item)
    usage = {"input_tokens": 9, "output_tokens": 3, "total_tokens": 12}
    yield event("response.completed", response={**response, "status": "completed", "output": [item], "usage": usage})


def messages(turn: Turn) -> Iterator[bytes]:
    usage = {"input_tokens": 9, "output_tokens": 3}
    start = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    tool = {"type": "tool_use", "id": new_id("toolu_"), "name": turn.tool, "input": {}}
    yield event("message_start", message=start)
    yield event("content_block_start", index=0, content_block=tool if turn.tool else {"type": "text", "text": ""})
    kind, field = ("input_json_delta", "partial_json") if turn.tool else ("text_delta", "text")
    for piece in turn.pieces():
        yield event("content_block_delta", index=0, delta={"type": kind, field: piece})
    yield event("content_block_stop", index=0)
    yield event("message_delta", delta={"stop_reason": "tool_use" if turn.tool else "end_turn"}, usage=usage)
    yield event("message_stop")


def gemini(turn: Turn) -> Iterator[bytes]:
    for piece in turn.pieces():
        yield data({"candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}}]})
    yield data({"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}]})


def converse(turn: Turn) -> Iterator[bytes]:
    def frame(kind: str, **payload: Any) -> bytes:
        pairs = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}.items()
        headers = b"".join(struct.pack(f">B{len(k)}sBH", len(k), k.encode(), 7, len(v)) + v.encode() for k, v in pairs)
        body = json.dumps(payload).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
        return message + struct.pack(">I", zlib.crc32(message))

    yield frame("messageStart", role="assistant")
    for piece in turn.pieces():
        yield frame("contentBlockDelta", contentBlockIndex=0, delta={"text": piece})
    yield frame("contentBlockStop", contentBlockIndex=0)
    yield frame("messageStop", stopReason="end_turn")
    yield frame("metadata", usage={"inputTokens": 9, "outputTokens": 3, "totalTokens": 12}, metrics={"latencyMs": 1})


def realtime(asked: Json, turn: Turn) -> Iterator[Json]:
    if asked["type"] == "response.create":
        yield from (
            {"type": "response.output_text.delta", "item_id": "item_1", "delta": piece} for piece in turn.pieces()
        )
        yield {"type": "response.done", "response": {"id": new_id("resp_"), "status": "completed"}}


def live(asked: Json, turn: Turn) -> Iterator[Json]:
    if "setup" in asked:
        yield {"setupComplete": {}}
    else:
        yield from ({"serverContent": {"modelTurn": {"parts": [{"text": piece}]}}} for piece in turn.pieces())
        yield {"serverContent": {"turnComplete": True}}
