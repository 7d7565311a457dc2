import { useLocationProperty } from "wouter/use-browser-location";

/** Returns the token in the URL fragment. It subscribes to changes, because a new fragment does not reload the page. */
export function useLinkToken(): string {
  return useLocationProperty(() => location.hash.slice(1));
}
