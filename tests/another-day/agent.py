"""A file-editing agent whose prompt holds a temp path, a job id and today's date."""

import json
import tempfile
import uuid
from datetime import datetime
from pathlib import Path

from openai import OpenAI

client = OpenAI()
with tempfile.TemporaryDirectory() as folder:
    notes = Path(folder) / "notes.txt"
    notes.write_text("")
    today = f"{datetime.now().astimezone():%A, %B %-d, %Y}"
    line = f"Job {uuid.uuid4()} was done on {today}."
    # One choice for each argument, so that a very small model can make the call.
    choices = {"path": {"type": "string", "enum": [str(notes)]}, "line": {"type": "string", "enum": [line]}}
    parameters = {"type": "object", "properties": choices, "required": list(choices)}
    tools = [{"type": "function", "function": {"name": "append", "parameters": parameters}}]
    messages = [{"role": "user", "content": f"Today is {today}. Append '{line}' to {notes}."}]

    with client.chat.completions.stream(model="smollm2", messages=messages, tools=tools) as stream:
        call = stream.get_final_completion().choices[0].message.tool_calls[0]
    arguments = json.loads(call.function.arguments)
    Path(arguments["path"]).write_text(arguments["line"])

    function = {"name": call.function.name, "arguments": call.function.arguments}
    messages.append({"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]})
    messages.append({"role": "tool", "tool_call_id": call.id, "content": f"Wrote {arguments['path']}"})
    client.chat.completions.create(model="smollm2", messages=messages, tools=tools, max_tokens=24)

    assert notes.read_text() == line, f"the answer edited {arguments}"
    print(f"edited the right file on {today}")
