"""Session logs, model scripts and tokens. Nothing here touches a file, socket or clock."""
