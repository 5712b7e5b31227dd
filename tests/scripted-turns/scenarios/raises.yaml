description: Without retries, each SDK raises its own exception for each fault, and the answer is still there afterwards.
run: python client.py
env: { CALLS: 6 }
matrix:
  API: [chat, responses, anthropic, gemini, bedrock]
  STREAM: [whole, stream]
script: [{ text: The answer that was waiting for a retry. }]
faults:
  - { call: 1, status: 400 }
  - { call: 2, status: 403 }
  - { call: 3, status: 429 }
  - { call: 4, status: 500 }
  - { call: 5, cut_after: 1 }
  - { call: 6, delay: 100ms }
expect:
  stdout:
    in_order:
      [bad request, denied, rate limit, provider failed, connection lost, { text: The answer that was waiting for a retry. }]
