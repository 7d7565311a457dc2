import { Menu as MenuIcon, X } from "lucide-react";
import { Component, useEffect, useMemo, useState, type ReactNode } from "react";
import { useLocation, useRoute } from "wouter";
import { Button, IconButton } from "../ui/controls";
import { EmptyState } from "../ui/states";
import { ShellContext, getWorkspaceLabel, type ShellState, type Me } from "./context";
import "./shell.css";
import { Sidebar } from "./sidebar";

export function Shell({ me, children }: { me: Me; children: ReactNode }) {
  const [location] = useLocation();
  const shellState = useShellState(me);
  const [menuLocation, setMenuLocation] = useState<string>(); // any navigation closes the menu
  const menuOpen = menuLocation === location;
  if (menuLocation && !menuOpen) setMenuLocation(undefined);
  return (
    <ShellContext value={shellState}>
      <div className={`shell ${menuOpen ? "menu-open" : ""}`} key={shellState.ws}>
        <header className="topbar row">
          <IconButton
            label="Menu"
            icon={menuOpen ? X : MenuIcon}
            aria-expanded={menuOpen}
            onClick={() => setMenuLocation(menuOpen ? undefined : location)}
          />
          <strong className="truncate">{getWorkspaceLabel(shellState.workspace)}</strong>
        </header>
        <Sidebar onNavigate={() => setMenuLocation(undefined)} />
        <main id="main" tabIndex={-1}>
          <ErrorBoundary location={location}>{children}</ErrorBoundary>
        </main>
      </div>
    </ShellContext>
  );
}

function useShellState({ user, workspaces }: Me): ShellState {
  const [, params] = useRoute("/w/:ws/*?");
  const slug = params?.ws ?? localStorage.getItem("workspace");
  const shellState = useMemo(() => {
    const personalWorkspace = workspaces.find((w) => w.personal)!; // every user has one
    const workspace = workspaces.find((w) => w.slug === slug) ?? personalWorkspace;
    return {
      user,
      workspaces,
      personalWorkspace,
      workspace,
      ws: workspace.slug,
      canEdit: workspace.role !== "viewer",
      isOwner: workspace.role === "owner",
    };
  }, [user, workspaces, slug]);
  useEffect(() => localStorage.setItem("workspace", shellState.ws), [shellState.ws]);
  return shellState;
}

/** Catches render errors, most often a script chunk that no longer exists after a server upgrade. */
class ErrorBoundary extends Component<{ location: string; children: ReactNode }, { failedLocation?: string }> {
  override state: { failedLocation?: string } = {};

  static getDerivedStateFromError() {
    return { failedLocation: window.location.pathname };
  }

  override render() {
    if (this.state.failedLocation !== this.props.location) return this.props.children;
    return (
      <EmptyState
        icon={X}
        title="This screen could not be shown"
        action={<Button onClick={() => location.reload()}>Reload</Button>}
      >
        Roost may have been updated since you opened it.
      </EmptyState>
    );
  }
}
