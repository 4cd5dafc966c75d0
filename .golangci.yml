version: "2"

run:
  build-tags: [e2e]
  allow-serial-runners: true

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/halitedb/halite]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  exclusions:
    rules:
      # Test helpers take arguments for the reader's sake, and a test's clean-up has nobody to tell.
      - path: _test\.go$
        linters: [unparam]
      - path: _test\.go$
        linters: [errcheck]
        source: (defer .*|Body)\.Close\(\)

  settings:
    errcheck:
      # Close and Sync of anything written stay checked.
      exclude-functions:
        - (io.ReadCloser).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocritic:
      disabled-checks:
        - appendAssign # appending to the caller's buffer under a new name is the house style
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: unused-parameter
        - name: var-declaration
        - name: var-naming

    # Outside tests, imports point down this list and never up:
    # cmd > cli > server > cluster > ingest > query > backup > regions > tsdb > bucket, rowkey, failure.
    # A denied path is a prefix, so cli is named in two parts that spare client.
    depguard:
      rules:
        no-test-libraries:
          files: ["!$test", "!**/*test/**", "!${base-path}/e2e/**"]
          deny:
            - {pkg: github.com/stretchr/testify, desc: the binary links no test library}
            - {pkg: pgregory.net/rapid, desc: the binary links no test library}
            - {pkg: go.uber.org/goleak, desc: the binary links no test library}
        cli:
          files: ["${base-path}/cli/**", "!$test"]
          deny: [&cmd {pkg: github.com/halitedb/halite/cmd}]
        server:
          files: ["${base-path}/server/**", "!$test"]
          deny: [*cmd, &cli {pkg: github.com/halitedb/halite/cli$}, &cli-sub {pkg: github.com/halitedb/halite/cli/}]
        cluster:
          files: ["${base-path}/cluster/**", "!$test"]
          deny: [*cmd, *cli, *cli-sub, &server {pkg: github.com/halitedb/halite/server}]
        ingest:
          files: ["${base-path}/ingest/**", "!$test"]
          deny: [*cmd, *cli, *cli-sub, *server, &cluster {pkg: github.com/halitedb/halite/cluster}]
        query:
          files: ["${base-path}/query/**", "!$test", "!**/*test/**"]
          deny: [*cmd, *cli, *cli-sub, *server, *cluster, &ingest {pkg: github.com/halitedb/halite/ingest}]
        backup:
          files: ["${base-path}/backup/**", "!$test"]
          deny: [*cmd, *cli, *cli-sub, *server, *cluster, *ingest, &query {pkg: github.com/halitedb/halite/query}]
        regions:
          files: ["${base-path}/regions/**", "!$test"]
          deny: [*cmd, *cli, *cli-sub, *server, *cluster, *ingest, *query, &backup {pkg: github.com/halitedb/halite/backup}]
        tsdb:
          files: ["${base-path}/tsdb/**", "!$test"]
          deny: [*cmd, *cli, *cli-sub, *server, *cluster, *ingest, *query, *backup, &regions {pkg: github.com/halitedb/halite/regions}]
        rowkey:
          files: ["${base-path}/rowkey/**", "${base-path}/bucket/**", "${base-path}/failure/**", "!$test"]
          deny: [*cmd, *cli, *cli-sub, *server, *cluster, *ingest, *query, *backup, *regions, &tsdb {pkg: github.com/halitedb/halite/tsdb}]
