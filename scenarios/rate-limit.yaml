description: With written turns in place of a model, the agent gets over a 429 and reports an unknown order.
category: command
tags: [scripted]
covers: [SHOP-1, SHOP-2]
needs: [build]
workspace: examples/agent/shop
run: '"$DUBTAPE_ROOT/.dubtape/bin/agent" ask'
stdin: Where is order 7?
script:
  - tool: lookup_order
    args: { id: "7" }
  - text: I cannot find order 7.
faults:
  - { call: 1, status: 429 }
expect:
  stdout: I cannot find order 7.
  stderr: { contains: status 429 }
  request: { last: { contains: Order 7 is unknown. } }
