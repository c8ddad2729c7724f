# Alert rules for Prometheus, which must scrape every node as the job "rowrelay". docs/runbook.md says what to do about each alert.
groups:
  - name: rowrelay
    rules:
      - alert: RowrelayDown
        expr: up{job="rowrelay"} == 0 or rowrelay_node_reachable == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'Node {{ or $labels.node $labels.instance }} is down'}
      - alert: RowrelayHasNoLeader
        expr: max(rowrelay_has_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: 'The cluster has no leader, so nothing is replicated'}
      - alert: RowrelaySourceFailing
        expr: rowrelay_pipeline_state{state=~"stopped|waiting"} == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: 'Pipeline {{ $labels.pipeline }} is {{ $labels.state }}; "rowrelay status" says why'}
      - alert: RowrelayTargetFailing
        expr: rowrelay_target_state{state=~"stopped|waiting|detached"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'Target {{ $labels.target }} of {{ $labels.pipeline }} is {{ $labels.state }}; "rowrelay status" says why'}
      - alert: RowrelayNotInStep
        expr: rowrelay_target_in_step == 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: 'Target {{ $labels.target }} of {{ $labels.pipeline }} has not been in step for an hour; "rowrelay status" says why'}
      - alert: RowrelayLagging
        expr: rowrelay_target_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations: {summary: 'Target {{ $labels.target }} of {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind'}
      - alert: RowrelayLogFilling
        expr: predict_linear(rowrelay_log_bytes[30m], 4 * 3600) > rowrelay_log_limit_bytes > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: 'The log of {{ $labels.pipeline }} will be full within four hours'}
      - alert: RowrelaySlotLarge
        expr: rowrelay_slot_bytes > 10 * 2 ^ 30
        for: 15m
        labels: {severity: warning}
        annotations: {summary: 'The slot of {{ $labels.pipeline }} holds {{ $value | humanize1024 }}B of WAL'}
      - alert: RowrelayDeadLetters
        expr: rowrelay_target_dead_letters > 0
        labels: {severity: info}
        annotations: {summary: 'Target {{ $labels.target }} of {{ $labels.pipeline }} has {{ $value }} dead letters'}
      - alert: RowrelayTargetDiffers
        expr: rowrelay_target_verified_equal == 0
        labels: {severity: warning}
        annotations: {summary: 'Target {{ $labels.target }} of {{ $labels.pipeline }} was not found equal to its source; run "rowrelay verify"'}
