version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, nolintlint, revive]
  settings:
    depguard:
      # Imports point down this list. Each rule keeps one layer from all those below it.
      #   cli, formatflag
      #   endpoint
      #   hub, spool, link, jetstream
      #   window, proc, route, follow, queue, source, sink, outfile
      #   stream
      #   record, expr, spill, disk, posix, unpack
      #   frame
      rules:
        options:
          files: ["**/internal/**", "!**/internal/{cli,formatflag}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/cli, desc: the parts know nothing of flags or exit statuses}
            - {pkg: shellstreaming/internal/formatflag, desc: the parts know nothing of flags}
            - {pkg: github.com/spf13/pflag, desc: the parts know nothing of flags}
        endpoint:
          files: ["**/internal/**", "!**/internal/{cli,formatflag,endpoint}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/endpoint, desc: the parts take readers and writers}
        queues:
          files: ["**/internal/{window,proc,route,follow,queue,source,sink,outfile,stream,record,expr,spill,disk,posix,unpack}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/hub, desc: &up imports point down the layers}
            - {pkg: shellstreaming/internal/spool, desc: *up}
            - {pkg: shellstreaming/internal/link, desc: *up}
        stages:
          files: ["**/internal/{stream,record,expr,spill,disk,posix,unpack}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/window, desc: *up}
            - {pkg: shellstreaming/internal/proc, desc: *up}
            - {pkg: shellstreaming/internal/route, desc: *up}
            - {pkg: shellstreaming/internal/follow, desc: *up}
            - {pkg: shellstreaming/internal/queue, desc: *up}
            - {pkg: shellstreaming/internal/source, desc: *up}
            - {pkg: shellstreaming/internal/sink, desc: *up}
            - {pkg: shellstreaming/internal/outfile, desc: *up}
        stream:
          files: ["**/internal/{record,expr,spill,disk,posix,unpack}/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/stream, desc: *up}
        frame:
          files: ["**/internal/frame/**", "!$test"]
          deny:
            - {pkg: shellstreaming/, desc: frame imports nothing of ours}
        yamux:
          files: ["$all", "!**/internal/link/**"]
          deny:
            - {pkg: github.com/hashicorp/yamux, desc: only link imports yamux}
        nats:
          files: ["$all", "!**/internal/jetstream/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: only jetstream imports NATS}
        jetstream:
          files: ["$all", "!**/internal/jetstream/**", "!**/cmd/ss-route/**", "!$test"]
          deny:
            - {pkg: shellstreaming/internal/jetstream, desc: only ss-route links NATS}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^(os\.Exit|panic|log\.(Fatal|Panic).*)$', msg: return an error}
        - {pattern: '^(print|println|(fmt|log)\.Print.*)$', msg: write to a writer that the caller gave}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: '^(cmd|packaging|internal/cli)/|_test\.go$'
        linters: [forbidigo]

formatters:
  enable: [gofumpt]
  settings:
    gofumpt:
      module-path: shellstreaming

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
