description: The agent looks an order up before it answers, and leaves its reply in a file.
category: command
covers: [SHOP-1]
needs: [build]
workspace: examples/agent/shop
run: '"$DUBTAPE_ROOT/.dubtape/bin/agent" ask'
stdin: Where is order 42?
expect:
  tools:
    - { tool: lookup_order, args: { id: "42" } }
  request:
    system: { contains: tea shop }
    tools: [lookup_order]
    contains: Order 42 is shipped.
    not_contains: being packed
    length: { max: 2000 }
  answer: { contains: shipped, words: { max: 40 } }
  stdout: { matches: '(?i)order.*shipped' }
  files:
    reply.md: { sections: [Question, Answer] }
  usage: { calls: 2, tokens: { max: 2000 }, memory: { max: 100MB } }
