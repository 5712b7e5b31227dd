description: Each SDK notices an error inside a stream, and times out on a stall.
run: python client.py
env: { CALLS: 2, STREAM: stream, TIMEOUT: 3 }
matrix:
  API: [chat, responses, anthropic, gemini, bedrock]
script: [{ text: An answer that is long enough to take several events to send. }]
faults:
  - { call: 1, error_after: 2 }
  - { call: 2, stall_after: 2 }
expect:
  stdout: [provider failed, timeout]
