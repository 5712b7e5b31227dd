"""A call as the proxy lists it: the same shape for every provider."""

from typing import Any, TypedDict


class Tool(TypedDict):
    name: str
    description: str | None
    parameters: Any
    settings: dict[str, Any]


class ToolCall(TypedDict):
    name: str
    arguments: Any


class Message(TypedDict):
    role: str
    text: str
    parts: list[dict[str, Any]]


class Answer(TypedDict):
    text: str
    tool_calls: list[ToolCall]
    parts: list[dict[str, Any]]
    stop: str | None
    usage: dict[str, int] | None
    error: str | None


class Call(TypedDict):
    method: str
    url: str
    body: Any
    model: str | None
    settings: dict[str, Any]
    system: str
    tools: list[Tool]
    messages: list[Message]
    status: int
    answer: Answer
