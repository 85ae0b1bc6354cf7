/** Whether anyone can see the page. A hidden tab holds none of the browser's few connections. */
import { Store } from "./store";

export const isSeen = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => isSeen.set(!document.hidden));

/** Resolves after a while, or at once when the work is called off. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", finish);
  });
}
