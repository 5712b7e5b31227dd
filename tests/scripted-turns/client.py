"""Makes $CALLS calls with the official SDK for $API, and prints what the SDK made of each: one JSON array in all."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

STREAM = os.environ["STREAM"] == "stream"
RETRIES = int(os.environ.get("RETRIES", "0"))
TIMEOUT = float(os.environ.get("TIMEOUT", "60"))
HELLO: Any = [{"role": "user", "content": "Hello"}]


@dataclass
class Parsed:
    """An answer, in the same words for every SDK."""

    text: str = ""
    reasoning: str = ""
    tools: list[tuple[str, Any]] = field(default_factory=list)
    cut_off: bool = False
    usage: tuple[int, int] = (0, 0)


def openai_chat() -> Parsed:
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    chat = openai.OpenAI(max_retries=RETRIES, timeout=TIMEOUT).chat.completions
    completion: Any
    if STREAM:
        state: Any = ChatCompletionStreamState()
        for chunk in chat.create(model="m", messages=HELLO, stream=True, stream_options={"include_usage": True}):
            state.handle_chunk(chunk)
        completion = state.current_completion_snapshot
    else:
        completion = chat.create(model="m", messages=HELLO)
    message = completion.choices[0].message
    return Parsed(
        message.content or "",
        getattr(message, "reasoning_content", ""),
        [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or []],
        completion.choices[0].finish_reason == "length",
        (completion.usage.prompt_tokens, completion.usage.completion_tokens),
    )


def openai_responses() -> Parsed:
    import openai

    responses = openai.OpenAI(max_retries=RETRIES, timeout=TIMEOUT).responses
    response: Any
    if STREAM:
        with responses.stream(model="m", input="Hello") as stream:
            events: Any = list(stream)
        # This API reports a failure as an event like any other, which its SDK leaves to the program.
        if events[-1].type in ("error", "response.failed"):
            raise openai.OpenAIError(events[-1].type)
        response = events[-1].response
    else:
        response = responses.create(model="m", input="Hello")
    return Parsed(
        response.output_text,
        "".join(part.text for item in response.output if item.type == "reasoning" for part in item.summary),
        [(item.name, json.loads(item.arguments)) for item in response.output if item.type == "function_call"],
        response.status == "incomplete",
        (response.usage.input_tokens, response.usage.output_tokens),
    )


def anthropic_messages() -> Parsed:
    import anthropic

    messages = anthropic.Anthropic(max_retries=RETRIES, timeout=TIMEOUT).messages
    if STREAM:
        with messages.stream(model="m", max_tokens=99, messages=HELLO) as stream:
            message: Any = stream.get_final_message()
    else:
        message = messages.create(model="m", max_tokens=99, messages=HELLO)
    return Parsed(
        "".join(block.text for block in message.content if block.type == "text"),
        "".join(block.thinking for block in message.content if block.type == "thinking"),
        [(block.name, block.input) for block in message.content if block.type == "tool_use"],
        message.stop_reason == "max_tokens",
        (message.usage.input_tokens, message.usage.output_tokens),
    )


def gemini() -> Parsed:
    from google import genai

    retries = {"attempts": RETRIES + 1, "initial_delay": 0.01, "jitter": 0.01}
    options: Any = {"timeout": int(TIMEOUT * 1000), "retry_options": retries}
    client = genai.Client(http_options=options)
    chunks: Any = (
        list(client.models.generate_content_stream(model="m", contents="Hello"))
        if STREAM
        else [client.models.generate_content(model="m", contents="Hello")]
    )
    parts = [part for chunk in chunks for part in chunk.parts or []]
    usage = chunks[-1].usage_metadata
    return Parsed(
        "".join(part.text or "" for part in parts if not part.thought),
        "".join(part.text or "" for part in parts if part.thought),
        [(part.function_call.name, part.function_call.args) for part in parts if part.function_call],
        chunks[-1].candidates[0].finish_reason == "MAX_TOKENS",
        (usage.prompt_token_count, usage.candidates_token_count),
    )


def bedrock() -> Parsed:
    import boto3
    from botocore.config import Config

    config = Config(retries={"max_attempts": RETRIES, "mode": "standard"}, read_timeout=TIMEOUT)
    client = boto3.client("bedrock-runtime", region_name="us-east-1", config=config)
    request = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Hello"}]}]}
    if STREAM:
        events: dict[str, list[Any]] = {"contentBlockStart": [], "contentBlockDelta": []}
        for event in client.converse_stream(**request)["stream"]:
            for name, value in event.items():
                events.setdefault(name, []).append(value)
        deltas = events["contentBlockDelta"]
        blocks = [delta["delta"] for delta in deltas]
        thoughts = [block.get("reasoningContent", {}) for block in blocks]
        tools = []
        for start in events["contentBlockStart"]:
            own = (delta["delta"] for delta in deltas if delta["contentBlockIndex"] == start["contentBlockIndex"])
            tools.append((start["start"]["toolUse"]["name"], json.loads("".join(d["toolUse"]["input"] for d in own))))
        answer = events["messageStop"][0] | events["metadata"][0]
    else:
        answer = client.converse(**request)
        blocks = answer["output"]["message"]["content"]
        thoughts = [block.get("reasoningContent", {}).get("reasoningText", {}) for block in blocks]
        tools = [(block["toolUse"]["name"], block["toolUse"]["input"]) for block in blocks if "toolUse" in block]
    return Parsed(
        "".join(block.get("text", "") for block in blocks),
        "".join(thought.get("text", "") for thought in thoughts),
        tools,
        answer["stopReason"] == "max_tokens",
        (answer["usage"]["inputTokens"], answer["usage"]["outputTokens"]),
    )


APIS: dict[str, Callable[[], Parsed]] = {
    "chat": openai_chat,
    "responses": openai_responses,
    "anthropic": anthropic_messages,
    "gemini": gemini,
    "bedrock": bedrock,
}

# The exceptions that the SDKs and their HTTP libraries raise, by what they mean. Google's have only the status.
MEANINGS = {
    "bad request": ("BadRequestError", "ValidationException", "ClientError 400 INVALID_ARGUMENT"),
    "denied": ("PermissionDeniedError", "AccessDeniedException", "ClientError 403 PERMISSION_DENIED"),
    "rate limit": ("RateLimitError", "ThrottlingException", "ClientError 429 RESOURCE_EXHAUSTED"),
    "provider failed": (
        *("InternalServerError", "InternalServerException", "ServerError 500 INTERNAL"),
        *("APIError", "APIStatusError", "OpenAIError", "EventStreamError"),
    ),
    "connection lost": ("APIConnectionError", "RemoteProtocolError", "ProtocolError", "ConnectionClosedError"),
    "timeout": ("APITimeoutError", "ReadTimeout", "ReadTimeoutError"),
}


def meaning(error: Exception) -> str:
    name = type(error).__name__
    if type(error).__module__.startswith("google"):
        name += f" {getattr(error, 'code', '')} {getattr(error, 'status', '')}"
    print(name, error, file=sys.stderr)
    return next((meant for meant, names in MEANINGS.items() if name in names), name)


def call() -> object:
    try:
        return asdict(APIS[os.environ["API"]]())
    except Exception as error:  # noqa: BLE001
        return meaning(error)


print(json.dumps([call() for _ in range(int(os.environ["CALLS"]))]))
