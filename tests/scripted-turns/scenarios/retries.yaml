description: With retries, each SDK gets over a rate limit and an outage in one call.
run: python client.py
env: { CALLS: 1, RETRIES: 2 }
matrix:
  API: [chat, responses, anthropic, gemini, bedrock]
  STREAM: [whole, stream]
script: [{ text: Done. }]
faults:
  - { call: 1, status: 429, retry_after: 50ms }
  - { call: 2, status: 503 }
expect:
  stdout: { contains: { text: Done. } }
  usage: { calls: 3 }
