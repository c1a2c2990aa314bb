"""Installs, launches and ends an agent, and reads the logs it keeps."""
