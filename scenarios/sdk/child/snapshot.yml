version: 1
profile: sdk
recording: authored
header: {class: sdk}
