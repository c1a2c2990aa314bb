- prompt: Change the port in config.ini to 9090.
- tool: read
  arguments: {file_path: config.ini}
- tool: edit
  arguments: {file_path: config.ini, old_string: "8080", new_string: "9090"}
- The port is now 9090.
