- prompt:
    - type: text
      text: What colour is this?
    - type: image
      mimeType: image/png
      data: "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAEElEQVR4nGP4z8AARAwQCgAf7gP9i18U1AAAAABJRU5ErkJggg=="
- Red.
