import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside the component tree. */
export class Store<T> {
  readonly #listeners = new Set<(value: T) => void>();
  #current: T;

  constructor(initial: T) {
    this.#current = initial;
  }

  get value(): T {
    return this.#current;
  }

  set(value: T): void {
    if (value === this.#current) return;
    this.#current = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** Calls the listener now and after each change. */
  watch(listener: (value: T) => void): () => void {
    listener(this.#current);
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [value, setValue] = useState(store.value);
  useLayoutEffect(() => store.watch(setValue), [store]);
  return value;
}

/** A setting that this browser keeps, and that its other tabs follow. Empty means unset. */
export function setting(name: string): Store<string> {
  const item = `holdfast.${name}`;
  const read = () => localStorage.getItem(item) ?? '';
  const store = new Store(read());
  store.watch((value) => (value ? localStorage.setItem(item, value) : localStorage.removeItem(item)));
  addEventListener('storage', () => store.set(read()));
  return store;
}
