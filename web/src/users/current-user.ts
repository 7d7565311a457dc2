import { useEffect } from "react";
import { api, hasStatus, queryClient } from "../api/client";

/**
 * Returns whether the server needs setup, and who was signed in at page load. It needs no credential and is fetched
 * once.
 */
export function useSetupStatus() {
  return api.useQuery("get", "/v1/setup", {}, { staleTime: "static" });
}

/**
 * Returns the current identity, or null if signed out. Every sign-in reloads the page, so no data of the previous user
 * remains in memory.
 */
export function useMe() {
  const setupStatus = useSetupStatus();
  const initialIdentity = setupStatus.data?.signedIn;
  const me = api.useQuery("get", "/v1/whoami", undefined, { enabled: !!initialIdentity, initialData: initialIdentity });
  const userChanged = me.data && initialIdentity && me.data.user.id !== initialIdentity.user.id;
  useEffect(() => {
    if (userChanged) location.reload();
  }, [userChanged]);
  const signedOut = setupStatus.data && (!initialIdentity || hasStatus(me.error, 401));
  return {
    data: signedOut ? null : (me.data ?? initialIdentity),
    error: setupStatus.error,
    refetch: setupStatus.refetch,
  };
}

/** Refetches the current user's workspaces and roles, and resolves after components have rerendered. */
export async function refreshMe(): Promise<void> {
  await queryClient.invalidateQueries({ queryKey: ["get", "/v1/whoami"] });
  await new Promise((resolve) => setTimeout(resolve)); // React Query notifies observers in a separate task
}
