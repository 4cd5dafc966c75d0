import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { cache, identityKey } from "../api/cache";
import { fetchData, isUnauthorized } from "../api/client";
import { forgetAuthorization, storeAuthorization, storedAuthorization } from "../api/credentials";
import type { Identity } from "../api/session";
import { Loaded } from "../components/Loaded";
import { ThemeContext, useTheme } from "../lib/theme";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

export function App() {
  const [theme, toggleTheme] = useTheme();
  const [wantsSignIn, setWantsSignIn] = useState(false);
  const identity = useQuery({
    queryKey: identityKey,
    queryFn: ({ signal }) => fetchData<Identity>({ path: "whoami" }, signal),
    // Tables come and go, and a server that is starting will soon answer. Refusals are logged, so they are not repeated.
    refetchInterval: ({ state }) => !isUnauthorized(state.error) && (state.error ? 2000 : 15_000),
  });

  function changeUser(authorization?: string) {
    if (authorization) storeAuthorization(authorization);
    else forgetAuthorization();
    setWantsSignIn(false);
    // Nothing that one user has seen may stay for the next.
    void cache.resetQueries({ queryKey: identityKey });
    cache.removeQueries({ predicate: ({ queryKey }) => queryKey !== identityKey });
  }

  if (isUnauthorized(identity.error)) {
    // Without a way to forget them, revoked credentials would keep the tab from the anonymous principal's rights too.
    const isRevoked = storedAuthorization() !== null;
    return <SignIn isRevoked={isRevoked} onSignIn={changeUser} onCancel={isRevoked ? () => changeUser() : undefined} />;
  }
  if (wantsSignIn) return <SignIn onSignIn={changeUser} onCancel={() => setWantsSignIn(false)} />;
  if (!identity.data) {
    return (
      <main class="gate">
        <Loaded query={identity}>{() => null}</Loaded>
      </main>
    );
  }
  return (
    <ThemeContext.Provider value={theme}>
      <Shell
        identity={identity.data}
        onToggleTheme={toggleTheme}
        onSignIn={() => setWantsSignIn(true)}
        onSignOut={() => changeUser()}
      />
    </ThemeContext.Provider>
  );
}
