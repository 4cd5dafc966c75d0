global:
  scrape_interval: 15s

remote_write:
  - url: http://halite:4242/api/v1/write
    authorization: {credentials_file: /run/halite/token}

rule_files: [/etc/prometheus/halite-rules.yaml]

scrape_configs:
  - job_name: prometheus
    static_configs: [{targets: ["localhost:9090"]}]
  - job_name: halite
    authorization: {credentials_file: /run/halite/token}
    static_configs: [{targets: ["halite:4242"]}]
