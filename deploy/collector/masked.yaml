# After the stage: the masked topic -> the trace store.
receivers:
  kafka:
    brokers: [kafka:9092]
    group_id: otel-collector
    initial_offset: earliest
    traces:
      topics: [masked_spans]
      encoding: otlp_proto
    # Commit only what the store has taken. A batch that it refuses for good is passed over.
    message_marking:
      after: true
      on_permanent_error: true

exporters:
  otlp_http:
    endpoint: http://jaeger:4318
    # Kafka is the queue: while the store is down, spans wait there.
    sending_queue:
      enabled: false
    retry_on_failure:
      max_elapsed_time: 0s

extensions:
  health_check:
    endpoint: 0.0.0.0:13133

service:
  extensions: [health_check]
  telemetry:
    metrics:
      level: none
  pipelines:
    traces:
      receivers: [kafka]
      exporters: [otlp_http]
