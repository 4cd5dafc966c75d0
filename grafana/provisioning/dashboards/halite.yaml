apiVersion: 1
providers:
  - name: Halite
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards/halite
