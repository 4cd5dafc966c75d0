import { createContext } from "preact";
import { useEffect, useState } from "preact/hooks";

export type Theme = "light" | "dark";

/** For what is drawn on a canvas, and so cannot follow the style sheet. */
export const ThemeContext = createContext<Theme>("light");

const key = "halite.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (systemIsDark.matches ? "dark" : "light");

function applyTheme(): Theme {
  const chosen = localStorage.getItem(key);
  return (document.documentElement.dataset.theme = chosen === "light" || chosen === "dark" ? chosen : systemTheme());
}

/** Follows the system's theme, except while the user has chosen the other one. */
export function useTheme(): [Theme, toggle: () => void] {
  const [theme, setTheme] = useState(applyTheme);
  useEffect(() => {
    const follow = () => setTheme(applyTheme());
    systemIsDark.addEventListener("change", follow);
    return () => systemIsDark.removeEventListener("change", follow);
  }, []);

  function toggle() {
    const other = theme === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem(key);
    else localStorage.setItem(key, other);
    setTheme(applyTheme());
  }
  return [theme, toggle];
}
