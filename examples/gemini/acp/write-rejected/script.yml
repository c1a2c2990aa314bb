- prompt: Write "Buy milk." to notes.txt.
- tool: write_file
  arguments: {file_path: notes.txt, content: "Buy milk.\n"}
  answer: reject_once
- I will leave it.
