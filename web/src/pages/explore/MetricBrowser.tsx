import { useApi } from "../../api/useApi";
import { Loaded } from "../../components/Loaded";
import { Welcome } from "../connect/ConnectPage";
import { MetricList } from "./MetricList";

const mostMetrics = 50_000;

/** Where Explore starts: the table's metrics, or else how to send some. */
export function MetricBrowser() {
  const query = useApi<string[]>(
    { path: "label/__name__/values", query: { limit: mostMetrics } },
    { refetchInterval: ({ state }) => state.data?.length === 0 && 3000 },
  );
  return (
    <Loaded query={query}>
      {(names) =>
        names.length > 0 ? (
          <MetricList title={names.length < mostMetrics ? "Metrics" : "The first metrics"} names={names} />
        ) : (
          <Welcome />
        )
      }
    </Loaded>
  );
}
