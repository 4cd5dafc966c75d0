# Halite as Grafana's built-in Prometheus and OpenTSDB data sources. Set both URLs to
# where Grafana's server reaches it, and add /t/NAME for a table other than "default".
apiVersion: 1
datasources:
  - name: Halite
    uid: halite
    type: prometheus
    access: proxy
    url: http://127.0.0.1:4242
    jsonData:
      httpMethod: POST
      # With an older version, Grafana would list every series to find the labels.
      prometheusType: Prometheus
      prometheusVersion: 3.5.0
      # Your scrape interval, from which Grafana works out $__rate_interval.
      timeInterval: 15s
      queryTimeout: 120s
      timeout: 120
      cacheLevel: Low
      # Halite evaluates no rules. Grafana's own alerts work all the same.
      disableRecordingRules: true
      manageAlerts: false

  - name: Halite OpenTSDB
    uid: halite-opentsdb
    type: opentsdb
    access: proxy
    url: http://127.0.0.1:4242
    jsonData:
      # 3 stands for 2.3, the only version at which Grafana tells apart two filtered queries of one metric.
      tsdbVersion: 3
      tsdbResolution: 1
      lookupLimit: 1000
