"""Python SDKs, used as their own guides use them. Prints one line for each: what it got, or its error."""

import asyncio
import io
import json
import sys
from collections.abc import Callable
from typing import Any

ABOUT = "Get the weather in a city"
SCHEMA: Any = {
    "type": "object",
    "properties": {"city": {"type": "string", "enum": ["Paris", "Oslo"]}},
    "required": ["city"],
}
MODEL = "smollm2"
# Its slash and colons are percent-encoded in the path.
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-lite-v1:0"


def openai_chat(prompt: str, client: Any = None) -> str:
    import openai

    client = client or openai.OpenAI()
    tools = [{"type": "function", "function": {"name": "get_weather", "description": ABOUT, "parameters": SCHEMA}}]
    messages: list[Any] = [{"role": "user", "content": prompt}]

    def turn() -> Any:
        with client.chat.completions.stream(model=MODEL, messages=messages, tools=tools, max_tokens=60) as stream:
            return list(stream) and stream.current_completion_snapshot.choices[0].message

    call = turn().tool_calls[0]
    function = {"name": call.function.name, "arguments": call.function.arguments}
    messages.append({"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]})
    messages.append({"role": "tool", "tool_call_id": call.id, "content": "sunny"})
    return f"{call.function.arguments} {turn().content}"


def anthropic_messages(prompt: str) -> str:
    import anthropic

    client = anthropic.Anthropic()
    tools: Any = [{"name": "get_weather", "description": ABOUT, "input_schema": SCHEMA}]
    messages: list[Any] = [{"role": "user", "content": prompt}]

    def turn() -> Any:
        with client.messages.stream(model=MODEL, messages=messages, tools=tools, max_tokens=60) as stream:
            return stream.get_final_message().content

    content = turn()
    messages.append({"role": "assistant", "content": content})
    result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": "sunny"}
    messages.append({"role": "user", "content": [result]})
    return f"{content[-1].input} {turn()[0].text}"


def langchain(prompt: str) -> str:
    from langchain_core.messages import HumanMessage, ToolMessage
    from langchain_openai import ChatOpenAI

    tool = {"name": "get_weather", "description": ABOUT, "parameters": SCHEMA}
    model = ChatOpenAI(model=MODEL, streaming=True, max_completion_tokens=60).bind_tools([tool])
    first = model.invoke([HumanMessage(prompt)])
    call = first.tool_calls[0]
    second = model.invoke([HumanMessage(prompt), first, ToolMessage("sunny", tool_call_id=call["id"])])
    return f"{call['args']} {second.text}"


def openai_agents(prompt: str) -> str:
    from agents import Agent, FunctionTool, ModelSettings, Runner

    async def get_weather(context: Any, arguments: str) -> str:
        return "sunny"

    async def run() -> str:
        tool = FunctionTool("get_weather", ABOUT, SCHEMA, get_weather)
        result = Runner.run_streamed(
            Agent("forecaster", model=MODEL, tools=[tool], model_settings=ModelSettings(max_tokens=60)), prompt
        )
        async for _ in result.stream_events():
            pass
        return str(result.final_output)

    return asyncio.run(run())


def gemini(prompt: str, **settings: Any) -> str:
    from google import genai

    with genai.Client(**settings) as client:
        return "".join(
            chunk.text or "" for chunk in client.models.generate_content_stream(model="gemini", contents=prompt)
        )


def vertex(prompt: str) -> str:
    return gemini(prompt, vertexai=True, project="shop", location="us-central1")


def azure(prompt: str) -> str:
    import openai
    from azure.identity import EnvironmentCredential, get_bearer_token_provider

    tokens = get_bearer_token_provider(EnvironmentCredential(), "https://cognitiveservices.azure.com/.default")
    endpoint = "https://shop.openai.azure.com"
    return openai_chat(
        prompt, openai.AzureOpenAI(azure_endpoint=endpoint, azure_ad_token_provider=tokens, api_version="1")
    )


def bedrock(prompt: str, endpoint: str | None = None) -> str:
    import boto3

    client = boto3.client("bedrock-runtime", endpoint_url=endpoint)
    answer = client.converse_stream(modelId=PROFILE, messages=[{"role": "user", "content": [{"text": prompt}]}])
    return "".join(
        event["contentBlockDelta"]["delta"]["text"] for event in answer["stream"] if "contentBlockDelta" in event
    )


def bedrock_by_route(prompt: str) -> str:
    import os

    return bedrock(prompt, f"{os.environ['DUBTAPE_URL']}/bedrock")


def openai_file(prompt: str) -> str:
    import openai

    return openai.OpenAI().files.create(file=("notes.bin", prompt.encode() + b"\xff\0"), purpose="user_data").id


def gemini_upload(prompt: str) -> str:
    from google import genai

    with genai.Client() as client:
        return str(
            client.files.upload(
                file=io.BytesIO(prompt.encode()), config={"mime_type": "text/plain", "display_name": prompt}
            ).name
        )


def anthropic_batch(prompt: str) -> str:
    import anthropic

    batches = anthropic.Anthropic().messages.batches
    request: Any = {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": prompt}]}
    batch = batches.create(requests=[{"custom_id": "a", "params": request}])
    return " ".join(result.custom_id for result in batches.results(batch.id))


def openai_realtime(prompt: str) -> str:
    import openai

    with openai.OpenAI().realtime.connect(model="realtime") as connection:
        content: Any = [{"type": "input_text", "text": prompt}]
        connection.conversation.item.create(item={"type": "message", "role": "user", "content": content})
        connection.response.create()
        text = ""
        for event in connection:
            if event.type == "error":
                raise RuntimeError(event.error.message)
            if event.type == "response.output_text.delta":
                text += event.delta
            if event.type == "response.done":
                break
        return text


def gemini_live(prompt: str) -> str:
    from google import genai

    async def talk() -> str:
        async with genai.Client().aio.live.connect(model="live") as session:
            await session.send_realtime_input(text=prompt)
            return "".join([message.text or "" async for message in session.receive()])

    return asyncio.run(talk())


def main(question: str, *names: str) -> None:
    for name in names:
        client: Callable[[str], str] = globals()[name]
        try:
            print(name, "got", json.dumps(client(f"{question} (Asked by {name}.)")))
        except Exception as error:
            print(name, "failed", json.dumps(str(error)))


if __name__ == "__main__":
    main(*sys.argv[1:])
