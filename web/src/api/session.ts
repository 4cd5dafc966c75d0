import { createContext } from "preact";
import { useContext } from "preact/hooks";

export interface TableRights {
  name: string;
  read: boolean;
  write: boolean;
  admin: boolean;
}

export interface Identity {
  name: string;
  canSignIn: boolean;
  operator: boolean;
  tables: TableRights[];
}

/** Who is looking, and at which table. */
export interface Session {
  identity: Identity;
  table: TableRights;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("a page was rendered outside the shell");
  return session;
}
