# DeepSeek Harness 0.1: the Chat Completions wire, session format v3.
preset: dsh
install: {pip: deepseek-harness-runtime-bin==0.1.5rc1}
upstream: {url: "https://api.deepseek.com"}
# This build cannot ask the model for a title, and logs no jobs.
sideCalls: {title: null}
idKeys: {jobId: null}
