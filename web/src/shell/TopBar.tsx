import { LogOut, Moon, Sun } from "lucide-preact";
import { useContext } from "preact/hooks";
import { storedAuthorization } from "../api/credentials";
import type { Identity } from "../api/session";
import { IconButton } from "../components/IconButton";
import { link, setParams } from "../lib/route";
import { ThemeContext } from "../lib/theme";
import logo from "../styles/logo.svg";
import { pages, type Page } from "./pages";
import "./TopBar.css";

export interface TopBarActions {
  onToggleTheme: () => void;
  onSignIn: () => void;
  onSignOut: () => void;
}

interface Props extends TopBarActions {
  identity: Identity;
  page: Page;
  tableName: string;
}

export function TopBar({ identity, page, tableName, onToggleTheme, onSignIn, onSignOut }: Props) {
  const isDark = useContext(ThemeContext) === "dark";
  const tableNames = new Set([...identity.tables.map(({ name }) => name), tableName]);
  return (
    <header class="top-bar">
      <a class="brand" href={link("explore")}>
        <img src={logo} alt="" width={24} height={24} />
        Halite
      </a>
      <nav aria-label="Pages">
        {pages.map(({ path, title, icon: Icon }) => (
          <a key={path} href={link(path)} aria-current={path === page.path ? "page" : undefined}>
            <Icon size={15} />
            <span>{title}</span>
          </a>
        ))}
      </nav>
      <label class="labelled table-picker">
        Table
        <select value={tableName} onChange={(e) => setParams({ table: e.currentTarget.value })}>
          {[...tableNames].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <IconButton icon={isDark ? Sun : Moon} label={isDark ? "Light theme" : "Dark theme"} onClick={onToggleTheme} />
      {identity.canSignIn &&
        (storedAuthorization() ? (
          <button type="button" class="button quiet" aria-label={`Sign out ${identity.name}`} onClick={onSignOut}>
            <span class="user-name">{identity.name}</span>
            <LogOut size={15} />
          </button>
        ) : (
          <button type="button" class="button" onClick={onSignIn}>
            Sign in
          </button>
        ))}
    </header>
  );
}
