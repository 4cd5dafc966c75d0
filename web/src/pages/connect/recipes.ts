import { defaultTable } from "../../api/address";

export interface Recipe {
  title: string;
  where: string;
  text: string;
}

const lines = (...all: (string | false)[]) => all.filter((line) => line !== false).join("\n");

/** A proxy may pass any prefix, so whoever wrote the link to this page chose a part of the URL. */
const forShell = (word: string) => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** Returns how to point each kind of client at a table. No recipe holds the user's own credentials. */
export function recipes(serverUrl: string, table: string, needsToken: boolean): Recipe[] {
  const url = table === defaultTable ? serverUrl : `${serverUrl}/t/${table}`;
  return [
    {
      title: "Prometheus",
      where: "Add to prometheus.yml",
      text: lines(
        "remote_write:",
        `  - url: ${url}/api/v1/write`,
        "    send_exemplars: true",
        "    send_native_histograms: true",
        needsToken && "    authorization:\n      credentials_file: halite.token",
      ),
    },
    {
      title: "OpenTelemetry",
      where: "Set for any program with an SDK",
      text: lines(
        "export OTEL_METRICS_EXPORTER=otlp",
        "export OTEL_EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf",
        "export OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=\\",
        forShell(`${url}/v1/metrics`),
        needsToken && 'export OTEL_EXPORTER_OTLP_METRICS_HEADERS=\\\n"Authorization=Bearer%20$HALITE_TOKEN"',
      ),
    },
    {
      title: "OpenTSDB",
      where: "Run in a shell, to write one point",
      text: lines(
        `curl ${forShell(`${url}/api/put`)} \\`,
        needsToken && '  -H "Authorization: Bearer $HALITE_TOKEN" \\',
        `  -H 'Content-Type: application/json' -d '{`,
        `    "metric": "room.temperature", "value": 21.5,`,
        `    "timestamp": '$(date +%s)', "tags": {"room": "kitchen"}`,
        `  }'`,
      ),
    },
    {
      title: "Grafana",
      where: "Save in provisioning/datasources/halite.yaml",
      text: lines(
        "apiVersion: 1",
        "datasources:",
        "  - name: Halite",
        "    type: prometheus",
        "    access: proxy",
        `    url: ${url}`,
        needsToken && "    jsonData:\n      httpHeaderName1: Authorization",
        needsToken && "    secureJsonData:\n      httpHeaderValue1: Bearer $HALITE_TOKEN",
      ),
    },
  ];
}
