# Halite through its own plug-in. Copy this to provisioning/datasources/halite-plugin.yaml.
apiVersion: 1
datasources:
  - name: Halite plug-in
    uid: halite-plugin
    type: halitedb-halite-datasource
    access: proxy
    url: http://127.0.0.1:4242
    jsonData:
      table: default
      timeInterval: 15s
    secureJsonData:
      # From Grafana's environment. Leave it unset if the server has no auth file.
      token: $HALITE_TOKEN
