# The call comes on stdin as JSON. Status 2 blocks it, and the model is told what is on stderr.
if grep -q 'rm -rf dist'; then
  echo "dist holds the signed builds." >&2
  exit 2
fi
