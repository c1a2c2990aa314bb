"""Starting a suite and adding scenarios to it: what `init` and `new` write."""
