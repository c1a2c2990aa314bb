# Evidence is compared byte for byte, so no hook may rewrite it.
exclude: ^(scenarios|examples/[^/]+)/(acp|headless|sdk|web)/

repos:
  - repo: local
    hooks:
      - id: lint
        name: style, types and layers
        entry: nox -s lint
        language: system
        types: [python]
        pass_filenames: false
      - id: check
        name: scenario guards
        entry: nox -s check -- --out .snapshot/check
        language: system
        always_run: true
        pass_filenames: false
