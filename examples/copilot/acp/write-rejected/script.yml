- prompt: Write "Buy milk." to notes.txt.
- tool: create
  arguments: {path: "{{cwd}}/notes.txt", file_text: "Buy milk.\n"}
  answer: reject_once
