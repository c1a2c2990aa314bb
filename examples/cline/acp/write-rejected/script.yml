- prompt: Write "Buy milk." to notes.txt.
- tool: apply_patch
  arguments:
    input: |
      *** Begin Patch
      *** Add File: notes.txt
      +Buy milk.
      *** End Patch
  answer: reject_once
- I will leave it.
