- prompt: Remember the word "heron".
- I will.
- step: closeSession
- step: listSessions
- step: resumeSession
- prompt: Which word was it?
# The reply can be filled in only if the resumed session sends the first prompt again.
- 'It was {{fromRequest:Remember the word \W+(\w+)}}.'
