/** A line that says how the last action went. */
import { Store } from "./store";

const SHOWN_FOR = 4000;
const PER_CHARACTER = 80;

export const notice = new Store("");
let timer: number | undefined;

export function announce(text: string): void {
  clearTimeout(timer);
  notice.set(text);
  timer = setTimeout(() => notice.set(""), SHOWN_FOR + PER_CHARACTER * text.length);
}
