/** The token: kept for this tab, or for this browser if the user asks for that. */
import { Store } from "./store";

const KEY = "sallyport.token";

interface Credentials {
  secret: string | null;
  whyNone?: string;
}

export const token = new Store<Credentials>({
  secret: sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
});

export function signIn(secret: string, isLasting: boolean): void {
  (isLasting ? localStorage : sessionStorage).setItem(KEY, secret);
  token.set({ secret });
}

export function signOut(whyNone?: string): void {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  token.set({ secret: null, whyNone });
}

addEventListener("storage", ({ key, oldValue }) => {
  if (key === KEY && oldValue !== null && oldValue === token.value.secret) signOut();
});
