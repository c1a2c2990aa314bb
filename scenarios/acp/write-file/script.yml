- prompt: Create notes/todo.txt.
- tool: write
  arguments: {file_path: "{{cwd}}/notes/todo.txt", content: "buy milk\n"}
- Created.
