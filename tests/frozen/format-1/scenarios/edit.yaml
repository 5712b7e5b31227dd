description: Edits a note.
tags: [files]
needs: [first]
timeout: 30s
workspace: fixture
env: { WORD: new }
run: cat; pwd; echo $WORD > note.txt
stdin: Hello
expect:
  exit: 0
  stdout: { contains: [Hello], not_contains: [error] }
  tools: []
  files:
    note.txt: { contains: new }
