- prompt: Write "Buy milk." to notes.txt.
- tool: write_file
  arguments: {path: notes.txt, content: "Buy milk.\n"}
  answer: reject_once
- I left the file alone.
