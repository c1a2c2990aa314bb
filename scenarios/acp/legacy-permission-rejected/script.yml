- prompt: Write granted.txt.
- tool: write
  arguments:
    file_path: granted.txt
    content: "allowed\n"
    sandbox_permissions: workspace-write
    justification: The task is to write this file.
  answer: reject_once
- You declined, so nothing was written.
