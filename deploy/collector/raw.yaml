# Before the stage: applications -> the raw topic. This Collector sees personal data, so give it no other exporter.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
  batch:
    timeout: 200ms
    send_batch_size: 256
    send_batch_max_size: 256

exporters:
  kafka:
    brokers: [kafka:9092]
    traces:
      topic: otlp_spans
      encoding: otlp_proto
    # One instance of the stage then sees a whole trace, and finds a name from one span in the others.
    partition_traces_by_id: true
    producer:
      required_acks: -1
      compression: lz4
      # The Collector drops a larger record. The broker's message.max.bytes must allow this size.
      max_message_bytes: 16000000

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
      receivers: [otlp]
      processors: [batch]
      exporters: [kafka]
