- prompt: Write hello.txt.
- tool: write
  arguments: {file_path: hello.txt, content: "hello\n"}
- Written.
