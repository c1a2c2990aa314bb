- prompt: Make a binary file, a link and an empty folder.
- tool: bash
  arguments:
    command: "printf '\\000\\001\\377' > blob.bin && printf 'a\\r\\nb' > crlf.txt && ln -s crlf.txt link && mkdir empty"
    description: Make one of each
- Done.
