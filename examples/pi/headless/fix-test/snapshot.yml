version: 1
profile: headless
recording: authored
header: {class: default, pin: true}
workspace: {final: true, setup: git}
