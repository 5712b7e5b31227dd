description: A model grades the answer, which must pass in two trials out of three.
category: conversation
needs: [build]
env: { TEMPERATURE: 0.3 }
trials: { count: 3, pass: 66% }
run: .dubtape/bin/agent chat
stdin: Which country is matcha from?
expect:
  answer:
    grade:
      model: openai/smollm2
      rubric: It says that matcha is from Japan.
      reference: Matcha is from Japan.
      pass: 0.5
