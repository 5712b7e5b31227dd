# `dubtape test` runs this. The first run asks the model and records its answer; later runs replay it, without a key.
# In place of curl, put your own program, such as `python agent.py`. It needs no change.
run: >-
  curl --silent --show-error --fail "$OPENAI_BASE_URL/chat/completions" --data-binary @- --output /dev/null
  --header "Authorization: Bearer $OPENAI_API_KEY" --header "Content-Type: application/json"
stdin: |
  {
    "model": "gpt-4.1-mini",
    "messages": [{ "role": "user", "content": "What is the capital of France?" }]
  }
expect:
  exit: 0
  answer: { contains: Paris }
