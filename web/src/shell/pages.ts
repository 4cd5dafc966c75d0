import { Boxes, ChartLine, Database, Layers, Plug, Rows3, Timer, type LucideIcon } from "lucide-preact";
import type { FunctionComponent } from "preact";
import type { Params } from "../lib/route";
import { CardinalityPage } from "../pages/cardinality/CardinalityPage";
import { ConnectPage } from "../pages/connect/ConnectPage";
import { ExplorePage } from "../pages/explore/ExplorePage";
import { QueriesPage } from "../pages/queries/QueriesPage";
import { RegionsPage } from "../pages/regions/RegionsPage";
import { RowsPage } from "../pages/rows/RowsPage";
import { TablesPage } from "../pages/tables/TablesPage";

export interface Page {
  path: string;
  title: string;
  icon: LucideIcon;
  /** The grant on the chosen table without which the page has nothing to show. */
  needs?: "read" | "admin";
  view: FunctionComponent<{ params: Params }>;
}

export const pages: [Page, ...Page[]] = [
  { path: "explore", title: "Explore", icon: ChartLine, needs: "read", view: ExplorePage },
  { path: "regions", title: "Regions", icon: Boxes, needs: "admin", view: RegionsPage },
  { path: "rows", title: "Rows", icon: Rows3, needs: "read", view: RowsPage },
  { path: "cardinality", title: "Cardinality", icon: Layers, needs: "read", view: CardinalityPage },
  { path: "queries", title: "Queries", icon: Timer, needs: "read", view: QueriesPage },
  { path: "tables", title: "Tables", icon: Database, view: TablesPage },
  { path: "connect", title: "Connect", icon: Plug, view: ConnectPage },
];
