description: The HTTP service streams an answer as events.
category: service
covers: [SHOP-4]
needs: [build]
run: .dubtape/bin/agent serve
ready: /health
steps:
  - http: GET /health
    expect:
      body:
        at: { $.ok: true }
        schema: { type: object, required: [ok, model] }
  - http: POST /chat
    body: { message: What colour is green tea? }
    expect:
      status: 200
      events: { in_order: [token, token, done], last: done, no_errors: true }
expect:
  stderr: { no_errors: true }
