# Each alert has a section in docs/runbook.md and a test in alerts.test.yml.
#
# Write no label selector here: the Helm chart adds its release's own to every metric.
# `x > 0 unless last_over_time(x ... offset)` catches a counter that is above zero when it is first
# scraped, which `increase` does not see.
groups:
  - name: spanmask
    rules:
      - alert: SpanmaskEscape
        expr: |
          sum by (namespace, job, topic, kind) (
            increase(spanmask_tripwire_findings_total[10m]) > 0
            or
            (spanmask_tripwire_findings_total > 0 unless last_over_time(spanmask_tripwire_findings_total[1h] offset 10m))
          )
        labels:
          severity: critical
        annotations:
          summary: The tripwire reports "{{ $labels.kind }}" in the masked topic {{ $labels.topic }}.
          runbook: docs/runbook.md#spanmaskescape

      - alert: SpanmaskTripwireSilent
        expr: |
          sum(rate(spanmask_spans_total[5m])) > 0
          unless
          sum(rate(spanmask_tripwire_examined_total[5m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Masked spans are flowing and the tripwire examines none of them.
          runbook: docs/runbook.md#spanmasktripwiresilent

      - alert: SpanmaskAbsent
        expr: absent(spanmask_lag_records)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No instance of the stage is reading a raw topic.
          runbook: docs/runbook.md#spanmaskabsent

      - alert: SpanmaskStalled
        expr: |
          max by (namespace, job, instance) (spanmask_lag_seconds) > 60
          unless
          sum by (namespace, job, instance) (increase(spanmask_spans_total[1m])) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has work waiting and delivers nothing."
          runbook: docs/runbook.md#spanmaskstalled

      - alert: SpanmaskLagHigh
        expr: max by (namespace, job, topic) (spanmask_lag_seconds) > 60
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Masking of {{ $labels.topic }} is {{ $value | humanizeDuration }} behind.
          runbook: docs/runbook.md#spanmasklaghigh

      - alert: SpanmaskLagNearRetention
        expr: |
          max by (namespace, job, topic) (spanmask_lag_seconds)
          /
          min by (namespace, job, topic) (spanmask_raw_retention_seconds > 0)
          > 0.5
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Unmasked records in {{ $labels.topic }} have used {{ $value | humanizePercentage }} of their retention.
          runbook: docs/runbook.md#spanmasklagnearretention

      - alert: SpanmaskRecordsLost
        expr: |
          sum by (namespace, job, topic) (
            increase(spanmask_lost_offsets_total[10m]) > 0
            or
            (spanmask_lost_offsets_total > 0 unless last_over_time(spanmask_lost_offsets_total[1h] offset 10m))
          )
        labels:
          severity: critical
        annotations:
          summary: Retention deleted records of {{ $labels.topic }} before the stage read them.
          runbook: docs/runbook.md#spanmaskrecordslost

      - alert: SpanmaskDeadLetters
        expr: |
          sum by (namespace, job, route, reason) (
            increase(spanmask_dead_letters_total[10m]) > 0
            or
            (spanmask_dead_letters_total > 0 unless last_over_time(spanmask_dead_letters_total[1h] offset 10m))
          )
        labels:
          severity: warning
        annotations:
          summary: Route {{ $labels.route }} has records that it cannot mask ({{ $labels.reason }}).
          runbook: docs/runbook.md#spanmaskdeadletters

      - alert: SpanmaskWorkerRestarts
        expr: increase(spanmask_pool_restarts_total[15m]) > 2.5
        labels:
          severity: warning
        annotations:
          summary: Recogniser workers of {{ $labels.instance }} keep dying or hanging.
          runbook: docs/runbook.md#spanmaskworkerrestarts

      - alert: SpanmaskKeyOverdue
        expr: |
          max by (namespace, job, key_id) (
            spanmask_key_age_seconds > ignoring (key_id) group_left spanmask_key_max_age_seconds
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Key {{ $labels.key_id }} is older than max_key_age.
          runbook: docs/runbook.md#spanmaskkeyoverdue

      - alert: SpanmaskKeysDisagree
        expr: count by (namespace, job) (count by (namespace, job, key_id) (spanmask_key_info == 1)) > 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Instances mask with {{ $value }} different keys, so one value gets several placeholders.
          runbook: docs/runbook.md#spanmaskkeysdisagree
