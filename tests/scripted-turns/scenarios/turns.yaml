description: Each SDK parses every kind of written turn.
run: python client.py
env: { CALLS: 4 }
matrix:
  API: [chat, responses, anthropic, gemini, bedrock]
  STREAM: [whole, stream]
script:
  - { text: "Grüße, \"world\"\nand 🌍", reasoning: Be kind., usage: { input: 11, output: 7 } }
  - { tool: lookup, args: { id: 42, tags: [a, b] }, usage: { input: 1, output: 2 } }
  - { text: Both., tools: [{ tool: left }, { tool: right, args: { n: 1.5 } }], usage: { input: 3, output: 4 } }
  - { text: It ends in the mid, cut_off: true, usage: { input: 5, output: 6 } }
expect:
  stdout:
    - { text: "Grüße, \"world\"\nand 🌍", reasoning: Be kind., tools: [], cut_off: false, usage: [11, 7] }
    - { text: "", reasoning: "", tools: [[lookup, { id: 42, tags: [a, b] }]], cut_off: false, usage: [1, 2] }
    - { text: Both., reasoning: "", tools: [[left, {}], [right, { n: 1.5 }]], cut_off: false, usage: [3, 4] }
    - { text: It ends in the mid, reasoning: "", tools: [], cut_off: true, usage: [5, 6] }
  tools: [lookup, left, right]
  usage: { calls: 4, tokens: 39 }
