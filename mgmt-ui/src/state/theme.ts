/** Light or dark: the system's choice, until the user makes one. */
import { Store } from "./store";

const KEY = "sallyport.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export const isDark = new Store(false);

export function applyTheme(): void {
  const chosen = localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = chosen;
  isDark.set(chosen === "dark");
}

export function switchTheme(): void {
  if (isDark.value === system.matches) localStorage.setItem(KEY, isDark.value ? "light" : "dark");
  else localStorage.removeItem(KEY);
  applyTheme();
}

system.addEventListener("change", applyTheme);
