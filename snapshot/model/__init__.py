"""The loopback model server: scripted replies, the recording proxy and the wire log."""
