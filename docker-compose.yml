# The whole pipeline on one machine: docker compose up --build
#
#   Grafana http://localhost:3000    Jaeger http://localhost:16686    Prometheus http://localhost:9090
#   Send your own traces to localhost:4317 (OTLP/gRPC) or localhost:4318 (OTLP/HTTP).
name: spanmask

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 12
  start_period: 60s

x-spanmask: &spanmask
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-collector: &collector
  build: deploy/collector
  command: [--config=/etc/otelcol/config.yaml]
  restart: unless-stopped
  depends_on:
    setup: {condition: service_completed_successfully}
  healthcheck:
    <<: *health
    test: [CMD, /busybox, wget, -qO, /dev/null, "http://127.0.0.1:13133/"]

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    # No published port: the raw topic holds personal data.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_MESSAGE_MAX_BYTES: 16777216
      KAFKA_LOG_RETENTION_HOURS: 24
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 15s

  # Makes the key, on the first start only, and the topics.
  setup:
    <<: *spanmask
    entrypoint: [sh, -ec]
    command:
      - |
        test -s /var/lib/spanmask/key || spanmask keygen -o /var/lib/spanmask/key
        spanmask check -c /etc/spanmask/spanmask.yaml --create-topics --partitions 4
    environment:
      SPANMASK_KEY_FILE: /var/lib/spanmask/key
    volumes:
      - ./deploy/spanmask.yaml:/etc/spanmask/spanmask.yaml:ro
      - key:/var/lib/spanmask
    depends_on:
      kafka: {condition: service_healthy}

  collector-raw:
    <<: *collector
    volumes:
      - ./deploy/collector/raw.yaml:/etc/otelcol/config.yaml:ro
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318

  spanmask:
    <<: *spanmask
    command: [run, -c, /etc/spanmask/spanmask.yaml]
    restart: unless-stopped
    stop_grace_period: 45s
    environment:
      SPANMASK_KEY_FILE: /var/lib/spanmask/key
    volumes:
      - ./deploy/spanmask.yaml:/etc/spanmask/spanmask.yaml:ro
      - key:/var/lib/spanmask:ro
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz')"]

  tripwire:
    <<: *spanmask
    command: [tripwire, -c, /etc/spanmask/spanmask.yaml]
    restart: unless-stopped
    volumes:
      - ./deploy/spanmask.yaml:/etc/spanmask/spanmask.yaml:ro
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9465/healthz')"]

  collector-masked:
    <<: *collector
    volumes:
      - ./deploy/collector/masked.yaml:/etc/otelcol/config.yaml:ro

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports:
      - 127.0.0.1:16686:16686
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:16686/"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/spanmask.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/spanmask.json:/etc/grafana/dashboards/spanmask.json:ro
    ports:
      - 127.0.0.1:3000:3000
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

  # Invented support chats, so that there is something to see. To do without: docker compose stop traffic
  traffic:
    <<: *spanmask
    command: [generate, --endpoint, "http://collector-raw:4318", --conversations, "0", --rate, "20"]
    restart: unless-stopped
    depends_on:
      collector-raw: {condition: service_healthy}

volumes:
  kafka:
  key:
  prometheus:
