import { useState } from "react";
import { api } from "../api/client";
import { useShellContext } from "../shell/context";
import { createLazyComponent } from "../ui/lazy-component";

const SetupWizard = createLazyComponent(
  () => import("./setup-wizard"),
  <div className="card" style={{ minHeight: "19rem" }} />,
);

/**
 * Returns the setup wizard card for the agent list, which editors see until the workspace is onboarded. No route
 * redirects to it. Whether card is set is unknown until isLoaded is true.
 */
export function useWorkspaceSetup() {
  const { ws, canEdit } = useShellContext();
  const state = api.useQuery("get", "/v1/ws/{ws}/onboarding", { params: { path: { ws } } }, { enabled: canEdit });
  // Once open, the wizard stays open, because its last step is shown after the workspace is onboarded.
  const [open, setOpen] = useState<boolean>();
  if (open === undefined && state.data) setOpen(!state.data.onboarded);
  return {
    isLoaded: !state.isLoading,
    card: canEdit && open && <SetupWizard name={state.data?.duetName || "Roost"} onClose={() => setOpen(false)} />,
  };
}
