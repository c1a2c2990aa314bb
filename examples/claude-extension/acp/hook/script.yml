- prompt: Pin the version in deps.lock.
- tool: Write
  arguments: {file_path: "{{cwd}}/deps.lock", content: "left-pad 1.3.0\n"}
- A hook stopped me.
