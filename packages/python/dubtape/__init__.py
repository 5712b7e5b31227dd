"""Record and replay LLM traffic. The pytest plugin loads by itself; these are the types of its `dubtape` fixture."""

from .calls import Answer, Call, Message, Tool, ToolCall
from .control import DubtapeError
from .scope import Scope

__all__ = ["Answer", "Call", "DubtapeError", "Message", "Scope", "Tool", "ToolCall"]
