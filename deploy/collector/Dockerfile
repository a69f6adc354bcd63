# The Collector's image holds no program that a health check could run, so this adds one.
FROM busybox:1.37.0-musl AS tools
FROM otel/opentelemetry-collector-contrib:0.165.0
COPY --from=tools /bin/busybox /busybox
