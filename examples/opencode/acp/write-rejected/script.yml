- prompt: Write "Buy milk." to notes.txt.
- tool: write
  arguments: {filePath: notes.txt, content: "Buy milk.\n"}
  answer: reject_once
