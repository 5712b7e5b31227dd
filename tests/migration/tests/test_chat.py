"""A suite as it is written for pytest-recording. Replay must give each test the very text that vcrpy was given."""

import os
from pathlib import Path

import anthropic
import openai
import pytest

pytestmark = pytest.mark.vcr
MODEL = "smollm2"
client = openai.OpenAI(max_retries=0)


def ask(*turns: str) -> str:
    messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)]
    return client.chat.completions.create(model=MODEL, messages=messages, max_tokens=16).choices[0].message.content


def same_as_recorded(name: str, text: str) -> bool:
    first = Path("said") / name
    if os.environ.get("RECORDING"):
        first.parent.mkdir(exist_ok=True)
        first.write_bytes(text.encode())
    return bool(text) and first.read_bytes().decode() == text


def test_two_turns():
    assert same_as_recorded("turns", ask("Name a fruit.", ask("Name a fruit."), "And another?"))


def test_repeats():
    assert same_as_recorded("repeats", ask("Tell a story.") + ask("Tell a story."))


def test_edited_prompt():
    assert same_as_recorded("edited", ask("Say hello." if os.environ.get("RECORDING") else "Please say hello."))


class TestOuter:
    class TestInner:
        @pytest.mark.parametrize("topic", ["and/or", "v1.5: café"])
        def test_streamed(self, topic):
            messages = [{"role": "user", "content": f"What is {topic}?"}]
            chunks = client.chat.completions.create(model=MODEL, messages=messages, max_tokens=16, stream=True)
            text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
            assert same_as_recorded(topic[0], text)


def without_headers(request):
    request.headers.clear()
    return request


@pytest.mark.vcr(before_record_request=without_headers)
def test_anthropic_with_its_headers_dropped():
    messages = [{"role": "user", "content": "Name a colour."}]
    answer = anthropic.Anthropic(max_retries=0).messages.create(model=MODEL, max_tokens=16, messages=messages)
    assert same_as_recorded("anthropic", answer.content[0].text)
