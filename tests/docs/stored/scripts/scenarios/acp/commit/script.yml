- prompt: Write a note and commit it.
- text: [I, " will."]
  tool: write
  arguments: {path: "{{cwd}}/note.txt", content: "milk\n"}
  answer: allow_once
  usage: {inputTokens: 10, outputTokens: 2}
- {tool: shell, arguments: {command: git add note.txt && git commit -qm Note && seq 20}}
- Done.
- prompt: Fail.
- error: {status: 503, body: Busy}
- prompt: Count.
- {text: "One, ", hang: true}
