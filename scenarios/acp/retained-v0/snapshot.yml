version: 1
profile: acp
recording: authored
sessionFormat: {version: 0, coverage: [multi-hop, packed-row]}
