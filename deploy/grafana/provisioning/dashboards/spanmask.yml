apiVersion: 1
providers:
  - name: spanmask
    type: file
    options:
      path: /etc/grafana/dashboards
