version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  exclusions:
    rules:
      # Code that must know whether a Close worked calls it directly.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Rollback)\(.*\)$'
      # There is nowhere to report a failed write to the terminal.
      - linters: [errcheck]
        text: 'fmt\.Fprint(f|ln)?'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
