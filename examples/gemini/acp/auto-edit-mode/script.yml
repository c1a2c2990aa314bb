- step: {op: setMode, modeId: autoEdit}
- prompt: Write "Buy milk." to notes.txt.
- tool: write_file
  arguments: {file_path: notes.txt, content: "Buy milk.\n"}
- Done.
