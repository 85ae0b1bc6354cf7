/** A value that several parts of the page share. */
import { useLayoutEffect, useState } from "preact/hooks";

export class Store<T> {
  readonly listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, listener] = useState(store.value);
  useLayoutEffect(() => {
    store.listeners.add(listener);
    listener(store.value);
    return () => store.listeners.delete(listener);
  }, [store]);
  return store.value;
}
