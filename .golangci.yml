version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # Closing what was only read loses nothing.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (*database/sql.Rows).Close
    gocognit:
      min-complexity: 30
    misspell:
      # Tests type these on purpose.
      ignore-rules: [convers, modle, reviewr, runing]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        domain:
          files: ["**/task/*.go", "!$test"]
          allow: [$gostd]
        engine:
          files: ["**/internal/engine/*.go", "!$test"]
          deny:
            - { pkg: github.com/errand/errand/internal/worker, desc: the engine imports no worker }
            - { pkg: github.com/errand/errand/internal/store, desc: the engine declares its store }
            - { pkg: github.com/errand/errand/internal/api, desc: imports point inward }
            - { pkg: github.com/errand/errand/client, desc: imports point inward }
            - { pkg: database/sql, desc: the engine imports no database driver }
            - { pkg: github.com/jackc, desc: the engine imports no database driver }
            - { pkg: github.com/riverqueue, desc: the engine declares its cluster }
        front-ends:
          files: ["**/client/*.go", "**/internal/{cli,mcp,tools,tui,view,web}/**", "!$test"]
          deny:
            - { pkg: github.com/errand/errand/internal/engine, desc: a front end reaches the daemon through client }
            - { pkg: github.com/errand/errand/internal/store, desc: a front end reaches the daemon through client }
            - { pkg: github.com/errand/errand/internal/worker, desc: a front end reaches the daemon through client }
        inner:
          files: ["**/internal/**", "!**/internal/cli/**", "!$test"]
          deny:
            - { pkg: github.com/errand/errand/internal/cli, desc: only main imports the command line }
        providers:
          files: ["!**/internal/model/*.go", "!$test"]
          deny:
            - { pkg: github.com/anthropics, desc: only package model imports a provider's SDK }
            - { pkg: github.com/openai, desc: only package model imports a provider's SDK }
  exclusions:
    rules:
      # Where a Close or a Remove can lose data, it is called and checked, not deferred.
      - linters: [errcheck]
        source: '^\s*defer [\w.]+\.(Close|Remove|RemoveAll)\('
      # A connection keeps its statements prepared, and a copy reads its rows in a callback.
      - linters: [sqlclosecheck]
        path: internal/store/(sqliteconn|copy)\.go
      # A test's helper takes what it is about as an argument, even with one use.
      - linters: [unparam]
        path: (_test\.go|/storetest/)
      # An exit status travels as an error, but is named for what it is.
      - linters: [errname]
        path: internal/cli/exit\.go

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/errand/errand]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
