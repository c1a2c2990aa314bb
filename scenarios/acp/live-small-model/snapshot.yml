# The reply is from HuggingFaceTB/SmolLM2-135M-Instruct, a model too small to follow the prompt; see
# CONTRIBUTING.md. The log names dsh's configured model, since only the forwarded request was changed.
version: 1
profile: acp
recording: live
composition: legacy
