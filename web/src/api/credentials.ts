// Credentials last as long as the tab, and leave it only in the Authorization header.
import { serverUrl } from "./address";

const key = `halite.authorization ${serverUrl}`;

export const storedAuthorization = () => sessionStorage.getItem(key);
export const storeAuthorization = (header: string) => sessionStorage.setItem(key, header);
export const forgetAuthorization = () => sessionStorage.removeItem(key);

/** Returns the header for a token alone, or for a user and a password. */
export function authorizationFor(user: string, secret: string): string {
  if (user === "") return `Bearer ${encodeURI(secret.trim())}`; // a header takes only ASCII, as all tokens are
  return `Basic ${btoa(String.fromCodePoint(...new TextEncoder().encode(`${user}:${secret}`)))}`;
}
