"""The checks that need no run. Each is a function of one `Folder`; `evidence.guards` runs them."""
