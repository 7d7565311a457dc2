/** An external store that implements the interface of useSyncExternalStore. */
export class Store<State> {
  private listeners = new Set<() => void>();

  constructor(protected state: State) {}

  getState = (): State => this.state;

  subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  protected setState(patch: Partial<State>) {
    this.state = { ...this.state, ...patch };
    this.listeners.forEach((listener) => listener());
  }
}
