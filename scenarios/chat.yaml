description: The second question is sent with the first one's history, at each temperature.
category: conversation
covers: [SHOP-3]
needs: [build]
matrix:
  TEMPERATURE: [0, 0.3]
run: .dubtape/bin/agent chat
steps:
  - stdin: What is green tea?
    wait: "\n> "
    expect:
      stdout: { matches: (?i)green tea }
  - stdin: Is it served hot or cold?
    wait: "\n> "
    expect:
      request: { in_order: [What is green tea?, hot or cold] }
      stdout: { matches: (?i)hot|cold }
