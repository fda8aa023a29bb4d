version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - unconvert
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
