version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - lll
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    lll:
      line-length: 140
      tab-width: 4
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.Exit|log\.(Logger\.)?Fatal(f|ln)?)$
          msg: library code returns its error, and only the program exits
    depguard:
      rules:
        # Imports point down: cmd > server > pipeline > config > replicator, applier > cluster > wal > internal > schema.
        # Tests may import upwards, to try a part in its setting.
        server:
          files: ["${base-path}/server/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
        pipeline:
          files: ["${base-path}/pipeline/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
        # Within pipeline/, a part imports none of a higher layer, and never the package that wires them.
        pipeline-1:
          files: ["${base-path}/pipeline/{health,internal,transform}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/pipeline$}
            - {pkg: rowrelay/pipeline/state}
            - {pkg: rowrelay/pipeline/changelog}
            - {pkg: rowrelay/pipeline/registry}
            - {pkg: rowrelay/pipeline/loop}
            - {pkg: rowrelay/pipeline/backfill}
            - {pkg: rowrelay/pipeline/display}
            - {pkg: rowrelay/pipeline/cascade}
            - {pkg: rowrelay/pipeline/capture}
            - {pkg: rowrelay/pipeline/deadletter}
            - {pkg: rowrelay/pipeline/delivery}
            - {pkg: rowrelay/pipeline/verify}
            - {pkg: rowrelay/pipeline/check}
            - {pkg: rowrelay/pipeline/status}
        pipeline-2:
          files: ["${base-path}/pipeline/state/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/pipeline$}
            - {pkg: rowrelay/pipeline/changelog}
            - {pkg: rowrelay/pipeline/registry}
            - {pkg: rowrelay/pipeline/loop}
            - {pkg: rowrelay/pipeline/backfill}
            - {pkg: rowrelay/pipeline/display}
            - {pkg: rowrelay/pipeline/cascade}
            - {pkg: rowrelay/pipeline/capture}
            - {pkg: rowrelay/pipeline/deadletter}
            - {pkg: rowrelay/pipeline/delivery}
            - {pkg: rowrelay/pipeline/verify}
            - {pkg: rowrelay/pipeline/check}
            - {pkg: rowrelay/pipeline/status}
        pipeline-3:
          files: ["${base-path}/pipeline/{changelog,loop,registry}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/pipeline$}
            - {pkg: rowrelay/pipeline/backfill}
            - {pkg: rowrelay/pipeline/display}
            - {pkg: rowrelay/pipeline/cascade}
            - {pkg: rowrelay/pipeline/capture}
            - {pkg: rowrelay/pipeline/deadletter}
            - {pkg: rowrelay/pipeline/delivery}
            - {pkg: rowrelay/pipeline/verify}
            - {pkg: rowrelay/pipeline/check}
            - {pkg: rowrelay/pipeline/status}
        pipeline-4:
          files: ["${base-path}/pipeline/{backfill,cascade,display}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/pipeline$}
            - {pkg: rowrelay/pipeline/capture}
            - {pkg: rowrelay/pipeline/deadletter}
            - {pkg: rowrelay/pipeline/delivery}
            - {pkg: rowrelay/pipeline/verify}
            - {pkg: rowrelay/pipeline/check}
            - {pkg: rowrelay/pipeline/status}
        pipeline-5:
          files: ["${base-path}/pipeline/{capture,deadletter}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/pipeline$}
            - {pkg: rowrelay/pipeline/delivery}
            - {pkg: rowrelay/pipeline/verify}
            - {pkg: rowrelay/pipeline/check}
            - {pkg: rowrelay/pipeline/status}
        pipeline-6:
          files: ["${base-path}/pipeline/{check,delivery,verify}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/pipeline$}
            - {pkg: rowrelay/pipeline/status}
        pipeline-7:
          files: ["${base-path}/pipeline/status/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/pipeline$}
        config:
          files: ["${base-path}/config/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
            - {pkg: rowrelay/pipeline}
        replicator:
          files: ["${base-path}/replicator/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
            - {pkg: rowrelay/pipeline}
            - {pkg: rowrelay/config}
            - {pkg: rowrelay/applier}
        applier:
          files: ["${base-path}/applier/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
            - {pkg: rowrelay/pipeline}
            - {pkg: rowrelay/config}
            - {pkg: rowrelay/replicator}
        cluster:
          files: ["${base-path}/cluster/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
            - {pkg: rowrelay/pipeline}
            - {pkg: rowrelay/config}
            - {pkg: rowrelay/replicator}
            - {pkg: rowrelay/applier}
        wal:
          files: ["${base-path}/wal/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
            - {pkg: rowrelay/pipeline}
            - {pkg: rowrelay/config}
            - {pkg: rowrelay/replicator}
            - {pkg: rowrelay/applier}
            - {pkg: rowrelay/cluster}
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
            - {pkg: rowrelay/pipeline}
            - {pkg: rowrelay/config}
            - {pkg: rowrelay/replicator}
            - {pkg: rowrelay/applier}
            - {pkg: rowrelay/cluster}
            - {pkg: rowrelay/wal}
        schema:
          files: ["${base-path}/schema/**", "!$test"]
          deny:
            - {pkg: rowrelay/cmd}
            - {pkg: rowrelay/server}
            - {pkg: rowrelay/pipeline}
            - {pkg: rowrelay/config}
            - {pkg: rowrelay/replicator}
            - {pkg: rowrelay/applier}
            - {pkg: rowrelay/cluster}
            - {pkg: rowrelay/wal}
            - {pkg: rowrelay/internal}
        # One engine's folders don't import another's. A new engine needs a rule here, and its folders in each other rule.
        postgres:
          files: ["${base-path}/**/postgres/**", "${base-path}/internal/pgdb/**", "!$test"]
          deny:
            - {pkg: rowrelay/replicator/mysql}
            - {pkg: rowrelay/applier/mysql}
            - {pkg: rowrelay/internal/mydb}
            - {pkg: rowrelay/internal/codec/mysql}
            - {pkg: rowrelay/config/connector/internal/mysql}
            - {pkg: rowrelay/applier/debezium/internal/mysql}
            - {pkg: rowrelay/applier/sqlite}
        mysql:
          files: ["${base-path}/**/mysql/**", "${base-path}/internal/mydb/**", "!$test"]
          deny:
            - {pkg: rowrelay/replicator/postgres}
            - {pkg: rowrelay/applier/postgres}
            - {pkg: rowrelay/internal/pgdb}
            - {pkg: rowrelay/internal/codec/postgres}
            - {pkg: rowrelay/config/connector/internal/postgres}
            - {pkg: rowrelay/applier/debezium/internal/postgres}
            - {pkg: rowrelay/applier/sqlite}
        sqlite:
          files: ["${base-path}/**/sqlite/**", "!$test"]
          deny:
            - {pkg: rowrelay/replicator/postgres}
            - {pkg: rowrelay/applier/postgres}
            - {pkg: rowrelay/internal/pgdb}
            - {pkg: rowrelay/internal/codec/postgres}
            - {pkg: rowrelay/config/connector/internal/postgres}
            - {pkg: rowrelay/applier/debezium/internal/postgres}
            - {pkg: rowrelay/replicator/mysql}
            - {pkg: rowrelay/applier/mysql}
            - {pkg: rowrelay/internal/mydb}
            - {pkg: rowrelay/internal/codec/mysql}
            - {pkg: rowrelay/config/connector/internal/mysql}
            - {pkg: rowrelay/applier/debezium/internal/mysql}
        # A folder whose name ends in test, such as logtest, is for tests only.
        product:
          files: ["$all", "!$test", "!${base-path}/test/**", "!${base-path}/testenv/**", "!**/*test/*.go"]
          deny:
            - {pkg: rowrelay/test/}
            - {pkg: rowrelay/testenv}
  exclusions:
    rules:
      # Only programs exit: rowrelay itself, and those of the tests.
      - linters: [forbidigo]
        path: ^(cmd|testenv)/|_test\.go$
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
