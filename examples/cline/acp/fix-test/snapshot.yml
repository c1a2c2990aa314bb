version: 1
profile: acp
recording: authored
header: {class: git, pin: true} # its prompt differs in a repository
workspace: {final: true, setup: git}
