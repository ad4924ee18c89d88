version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, gocritic, misspell, nolintlint, revive]
  settings:
    depguard:
      # Imports point down this list. Each rule keeps all lower layers from importing one.
      #   cli
      #   endpoint
      #   stage
      #   queue
      #   stream
      #   record
      #   frame, link
      #   sys
      rules:
        cli:
          files: ["**/internal/{endpoint,stage,queue,stream,record,frame,link,sys}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/cli, desc: the parts know nothing of flags or exit statuses}
            - {pkg: github.com/spf13/pflag, desc: the parts know nothing of flags}
        endpoint:
          files: ["**/internal/{stage,queue,stream,record,frame,link,sys}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/endpoint, desc: the parts take readers and writers}
        stage:
          files: ["**/internal/{queue,stream,record,frame,link,sys}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/stage, desc: &up imports point down the layers}
        queue:
          files: ["**/internal/{stream,record,frame,link,sys}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/queue, desc: *up}
        stream:
          files: ["**/internal/{record,frame,link,sys}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/stream, desc: *up}
        record:
          files: ["**/internal/{frame,link,sys}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/record, desc: *up}
        wire:
          files: ["**/internal/sys/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/frame, desc: *up}
            - {pkg: shellstreaming/internal/link, desc: *up}
        frame:
          files: ["**/internal/frame/**", "!$test"]
          list-mode: lax
          allow: [shellstreaming/internal/sys/shm]
          deny:
            - {pkg: shellstreaming/, desc: frame imports nothing else of ours}
        yamux:
          files: ["$all", "!**/internal/link/**"]
          deny:
            - {pkg: github.com/hashicorp/yamux, desc: only link imports yamux}
        nats:
          files: ["$all", "!**/internal/queue/jetstream/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: only jetstream imports NATS}
        jetstream:
          files: ["$all", "!**/internal/queue/jetstream/**", "!**/cmd/ss-route/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/queue/jetstream, desc: only ss-route links NATS}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^(os\.Exit|panic|log\.(Fatal|Panic).*)$', msg: return an error}
        - {pattern: '^(print|println|(fmt|log)\.Print.*)$', msg: write to a writer that the caller gave}
        - {pattern: '^record\.Format\.Fields$', msg: rows is the only way to a field}
    gocritic:
      disable-all: true
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard: {rules: "${base-path}/internal/lint/rules.go", failOn: all}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: '^(cmd|packaging)/|^internal/cli/[^/]*$'
        linters: [forbidigo]
        text: return an error|write to a writer
      - path: '^internal/record/'
        linters: [forbidigo]
        text: rows is the only way
      - path: '_test\.go$'
        linters: [forbidigo]

formatters:
  enable: [gofumpt]
  settings:
    gofumpt:
      module-path: shellstreaming

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
