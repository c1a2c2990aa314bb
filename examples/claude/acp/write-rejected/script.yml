- prompt: Write "Buy milk." to notes.txt.
- tool: Write
  arguments: {file_path: "{{cwd}}/notes.txt", content: "Buy milk.\n"}
  answer: reject_once
- I will leave it.
