"""The profiles, logs and plugins of DeepSeek Harness (dsh). `formats.dsh` has what its files say."""
