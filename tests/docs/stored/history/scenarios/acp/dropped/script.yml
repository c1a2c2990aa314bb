- prompt: Count.
- tool: shell
  arguments: {command: echo 1}
- tool: shell
  arguments: {command: echo 2}
- tool: shell
  arguments: {command: echo 3}
- tool: shell
  arguments: {command: echo 4}
- tool: shell
  arguments: {command: echo 5}
- text: Done.
