import { useMutation } from "@tanstack/preact-query";
import { useEffect, useRef, useState } from "preact/hooks";
import { send } from "../api/client";
import { authorizationFor } from "../api/credentials";
import { ErrorNotice } from "../components/ErrorNotice";
import { Notice } from "../components/Notice";
import logo from "../styles/logo.svg";
import "./SignIn.css";

interface Props {
  /** The server has stopped taking the credentials that this tab holds. */
  isRevoked?: boolean;
  onSignIn: (authorization: string) => void;
  onCancel?: () => void;
}

export function SignIn({ isRevoked, onSignIn, onCancel }: Props) {
  const [user, setUser] = useState("");
  const [secret, setSecret] = useState("");
  const secretField = useRef<HTMLInputElement>(null);
  useEffect(() => secretField.current?.focus(), []);
  const attempt = useMutation({
    mutationFn: (authorization: string) => send({ path: "whoami", authorization }),
    onSuccess: (_, authorization) => onSignIn(authorization),
  });

  function submit(event: Event) {
    event.preventDefault();
    attempt.mutate(authorizationFor(user.trim(), secret));
  }

  return (
    <main class="gate">
      <form class="card stack sign-in" onSubmit={submit}>
        <img src={logo} alt="" width={44} height={44} />
        <h1>Sign in to Halite</h1>
        {isRevoked && <Notice tone="warn">Your token or password is no longer accepted.</Notice>}
        <label>
          User <span class="muted">(not needed with a token)</span>
          <input class="field" autocomplete="username" value={user} onInput={(e) => setUser(e.currentTarget.value)} />
        </label>
        <label>
          Token or password
          <input
            ref={secretField}
            class="field"
            type="password"
            autocomplete="current-password"
            required
            value={secret}
            onInput={(e) => setSecret(e.currentTarget.value)}
          />
        </label>
        {attempt.error && <ErrorNotice error={attempt.error} />}
        <button class="button primary">Sign in</button>
        {onCancel && (
          <button type="button" class="button quiet" onClick={onCancel}>
            Cancel
          </button>
        )}
        <p class="muted">You stay signed in until you close this tab.</p>
      </form>
    </main>
  );
}
