import type { ComponentProps } from "react";
import { useShellContext } from "../shell/context";
import { NavLink, Page } from "../ui/layout";
import "./usage.css";

/** A page with a tab for each usage scope that the current user may view. */
export function UsageLayout({ children, ...page }: ComponentProps<typeof Page>) {
  const { user, ws, isOwner } = useShellContext();
  return (
    <Page {...page}>
      <nav className="tabs" aria-label="Usage">
        <NavLink href="/usage">Yours</NavLink>
        {isOwner && <NavLink href={`/w/${ws}/usage`}>Workspace</NavLink>}
        {isOwner && <NavLink href={`/w/${ws}/storage`}>Storage</NavLink>}
        {user.admin && <NavLink href="/admin/usage">Everyone</NavLink>}
        {user.admin && <NavLink href="/admin/budgets">Budgets</NavLink>}
      </nav>
      {children}
    </Page>
  );
}
