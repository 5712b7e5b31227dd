"""The code under test, whose client is made at import."""

from openai import OpenAI

client = OpenAI(max_retries=0)


def ask(question: str, *, stream: bool = False) -> str:
    messages = [{"role": "system", "content": "You run a shop."}, {"role": "user", "content": question}]
    answer = client.chat.completions.create(model="smollm2", messages=messages, stream=stream, max_tokens=8)
    if stream:
        return "".join(choice.delta.content or "" for chunk in answer for choice in chunk.choices)
    return answer.choices[0].message.content
