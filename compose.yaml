# Halite, a Prometheus that writes to it and a Grafana that reads from it, each with a token of its own.
# Untested: no Docker engine has run this. See docs/install.md.
name: halite

services:
  credentials:
    build: .
    user: root
    network_mode: none
    entrypoint: [sh, /credentials.sh, /credentials, /datasources.yaml]
    volumes:
      - ./packaging/compose/credentials.sh:/credentials.sh:ro
      - ./grafana/provisioning/datasources/halite.yaml:/datasources.yaml:ro
      - halite-credentials:/credentials/halite
      - prometheus-credentials:/credentials/prometheus
      - grafana-credentials:/credentials/grafana

  halite:
    build: .
    depends_on:
      credentials: {condition: service_completed_successfully}
    environment:
      HALITE_AUTH_FILE: /run/halite/auth.yaml
      HALITE_TOKEN_FILE: /run/halite/ops.token # for "docker compose exec halite halite status"
    ports: ["127.0.0.1:4242:4242"]
    volumes:
      - halite-data:/var/lib/halite
      - halite-credentials:/run/halite:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:4242/-/ready"]
      interval: 5s
      start_period: 5m
    stop_grace_period: 90s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    depends_on:
      halite: {condition: service_healthy}
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./packaging/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./grafana/alerts/rules.yaml:/etc/prometheus/halite-rules.yaml:ro
      - prometheus-credentials:/run/halite:ro
      - prometheus-data:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    depends_on:
      halite: {condition: service_healthy}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana-credentials:/etc/grafana/provisioning/datasources:ro
      - grafana-data:/var/lib/grafana
    restart: unless-stopped

volumes:
  halite-data:
  halite-credentials:
  prometheus-data:
  prometheus-credentials:
  grafana-data:
  grafana-credentials:
