# The configuration of the stage and the tripwire in docker-compose.yml.
kafka:
  brokers: kafka:9092

routes:
  - name: traces
    from: otlp_spans
    to: masked_spans

workers: 1
raw_retention: 6h

metrics:
  host: 0.0.0.0
  port: 9464

tripwire:
  metrics_port: 9465
