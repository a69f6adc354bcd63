# promtool test rules deploy/prometheus/alerts.test.yml
# Every alert is shown firing, beside a near miss that must leave it quiet.
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: an escape fires, also in a series that begins above zero, and then clears
    interval: 1m
    input_series:
      - {series: 'spanmask_tripwire_findings_total{topic="masked", kind="email"}', values: 0x20 1x20}
      - {series: 'spanmask_tripwire_findings_total{topic="masked", kind="card"}', values: _x21 1x20}
      - {series: 'spanmask_tripwire_findings_total{topic="masked", kind="iban"}', values: 0x41}
    alert_rule_test:
      - {alertname: SpanmaskEscape, eval_time: 20m}
      - alertname: SpanmaskEscape
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, topic: masked, kind: email}
            exp_annotations:
              summary: The tripwire reports "email" in the masked topic masked.
              runbook: docs/runbook.md#spanmaskescape
          - exp_labels: {severity: critical, topic: masked, kind: card}
            exp_annotations:
              summary: The tripwire reports "card" in the masked topic masked.
              runbook: docs/runbook.md#spanmaskescape
      - {alertname: SpanmaskEscape, eval_time: 35m}

  - name: a tripwire that goes away is missed only while spans flow
    interval: 1m
    input_series:
      - {series: spanmask_spans_total, values: 0+100x30 3000x20}
      - {series: spanmask_tripwire_examined_total, values: 0+100x15 stale}
    alert_rule_test:
      - {alertname: SpanmaskTripwireSilent, eval_time: 15m}
      - alertname: SpanmaskTripwireSilent
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Masked spans are flowing and the tripwire examines none of them.
              runbook: docs/runbook.md#spanmasktripwiresilent
      - {alertname: SpanmaskTripwireSilent, eval_time: 45m}

  - name: the stage is absent when its last instance has been gone for two minutes
    interval: 1m
    input_series:
      - {series: 'spanmask_lag_records{instance="a"}', values: 0x2 stale}
      - {series: 'spanmask_lag_records{instance="b"}', values: 0x9 stale}
    alert_rule_test:
      - {alertname: SpanmaskAbsent, eval_time: 11m}
      - alertname: SpanmaskAbsent
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No instance of the stage is reading a raw topic.
              runbook: docs/runbook.md#spanmaskabsent

  - name: a stuck instance is stalled, but not one that is slow or idle
    interval: 15s
    input_series:
      - {series: 'spanmask_lag_seconds{instance="stuck"}', values: 0+15x20}
      - {series: 'spanmask_spans_total{instance="stuck"}', values: 500x20}
      - {series: 'spanmask_lag_seconds{instance="slow"}', values: 100+5x20}
      - {series: 'spanmask_spans_total{instance="slow"}', values: 0+500x20}
      - {series: 'spanmask_lag_seconds{instance="idle"}', values: 0x20}
      - {series: 'spanmask_spans_total{instance="idle"}', values: 500x20}
    alert_rule_test:
      - {alertname: SpanmaskStalled, eval_time: 1m30s}
      - alertname: SpanmaskStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations:
              summary: stuck has work waiting and delivers nothing.
              runbook: docs/runbook.md#spanmaskstalled

  - name: one partition's lasting lag is high, but not a spike
    interval: 1m
    input_series:
      - {series: 'spanmask_lag_seconds{topic="behind", partition="0"}', values: 0x5}
      - {series: 'spanmask_lag_seconds{topic="behind", partition="1"}', values: 90x5}
      - {series: 'spanmask_lag_seconds{topic="spiky", partition="0"}', values: 0 0 0 300 300 0}
    alert_rule_test:
      - alertname: SpanmaskLagHigh
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, topic: behind}
            exp_annotations:
              summary: Masking of behind is 1m 30s behind.
              runbook: docs/runbook.md#spanmasklaghigh

  - name: lag is weighed against each topic's own retention
    interval: 1m
    input_series:
      - {series: 'spanmask_lag_seconds{topic="short", partition="0"}', values: 2700x5}
      - {series: 'spanmask_raw_retention_seconds{topic="short"}', values: 3600x5}
      - {series: 'spanmask_lag_seconds{topic="long", partition="0"}', values: 2700x5}
      - {series: 'spanmask_raw_retention_seconds{topic="long"}', values: 86400x5}
    alert_rule_test:
      - alertname: SpanmaskLagNearRetention
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, topic: short}
            exp_annotations:
              summary: Unmasked records in short have used 75% of their retention.
              runbook: docs/runbook.md#spanmasklagnearretention

  - name: offsets found lost at start-up fire, and then clear
    interval: 1m
    input_series:
      - {series: 'spanmask_lost_offsets_total{topic="raw"}', values: 40x20}
      - {series: 'spanmask_lost_offsets_total{topic="whole"}', values: 0x20}
    alert_rule_test:
      - alertname: SpanmaskRecordsLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, topic: raw}
            exp_annotations:
              summary: Retention deleted records of raw before the stage read them.
              runbook: docs/runbook.md#spanmaskrecordslost
      - {alertname: SpanmaskRecordsLost, eval_time: 15m}

  - name: a new dead letter fires, and old ones do not
    interval: 1m
    input_series:
      - {series: 'spanmask_dead_letters_total{route="traces", reason="malformed"}', values: 3x20 4x5}
    alert_rule_test:
      - {alertname: SpanmaskDeadLetters, eval_time: 20m}
      - alertname: SpanmaskDeadLetters
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, route: traces, reason: malformed}
            exp_annotations:
              summary: Route traces has records that it cannot mask (malformed).
              runbook: docs/runbook.md#spanmaskdeadletters

  - name: three worker restarts fire, and two do not
    interval: 1m
    input_series:
      - {series: 'spanmask_pool_restarts_total{instance="a"}', values: 0x15 1 2 3 3}
      - {series: 'spanmask_pool_restarts_total{instance="b"}', values: 0x15 1 2 2 2}
    alert_rule_test:
      - alertname: SpanmaskWorkerRestarts
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Recogniser workers of a keep dying or hanging.
              runbook: docs/runbook.md#spanmaskworkerrestarts

  - name: a key is overdue by its own deployment's limit
    interval: 1m
    input_series:
      - {series: 'spanmask_key_age_seconds{job="strict", key_id="AAAAAAAA"}', values: 5000000x20}
      - {series: 'spanmask_key_max_age_seconds{job="strict"}', values: 2592000x20}
      - {series: 'spanmask_key_age_seconds{job="usual", key_id="BBBBBBBB"}', values: 5000000x20}
      - {series: 'spanmask_key_max_age_seconds{job="usual"}', values: 7776000x20}
    alert_rule_test:
      - alertname: SpanmaskKeyOverdue
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: strict, key_id: AAAAAAAA}
            exp_annotations:
              summary: Key AAAAAAAA is older than max_key_age.
              runbook: docs/runbook.md#spanmaskkeyoverdue

  - name: replicas that keep different keys fire, but not a short roll-out or another deployment
    interval: 1m
    input_series:
      - {series: 'spanmask_key_info{job="split", instance="a", key_id="AAAAAAAA"}', values: 1x10}
      - {series: 'spanmask_key_info{job="split", instance="b", key_id="BBBBBBBB"}', values: 1x10}
      - {series: 'spanmask_key_info{job="rolling", instance="c", key_id="CCCCCCCC"}', values: 1x3 stale}
      - {series: 'spanmask_key_info{job="rolling", instance="d", key_id="DDDDDDDD"}', values: 1x10}
      - {series: 'spanmask_key_info{job="rolling", instance="e", key_id="DDDDDDDD"}', values: 1x10}
    alert_rule_test:
      - {alertname: SpanmaskKeysDisagree, eval_time: 3m}
      - alertname: SpanmaskKeysDisagree
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: split}
            exp_annotations:
              summary: Instances mask with 2 different keys, so one value gets several placeholders.
              runbook: docs/runbook.md#spanmaskkeysdisagree
