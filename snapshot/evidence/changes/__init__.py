"""From the places where a run differs to what changed: in plain words, and as behaviour or wording."""
