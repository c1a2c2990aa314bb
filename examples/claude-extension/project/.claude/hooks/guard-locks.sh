# Refuses a change to a lock file. Status 2 blocks the call, and the model is shown stderr.
if grep -q '"file_path": *"[^"]*\.lock"'; then
  echo "Lock files are generated. Run the package manager instead." >&2
  exit 2
fi
