global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: spanmask
    static_configs:
      - targets: [spanmask:9464]
  - job_name: spanmask-tripwire
    static_configs:
      - targets: [tripwire:9465]
