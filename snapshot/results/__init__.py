"""What a run leaves in its output folder, as types and as files."""
