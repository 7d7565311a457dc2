import {
  BookOpen,
  Bot,
  ChartColumn,
  Check,
  ChevronsUpDown,
  Cpu,
  FolderOpen,
  KeyRound,
  LogOut,
  Monitor,
  Moon,
  Plug,
  Plus,
  ScrollText,
  SquareStack,
  Sun,
  UserCog,
  UserRound,
  Users,
} from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { client } from "../api/client";
import { AppNav } from "../apps/nav";
import { SessionList } from "../chat/session-list";
import { DraftList } from "../drafts/list";
import { MarketLink } from "../market/nav";
import { NewWorkspaceDialog } from "../users/new-workspace";
import { SharingLink } from "../sharing/nav";
import { Avatar, NavLink } from "../ui/layout";
import { Menu, MenuItem, MenuSeparator } from "../ui/overlays";
import { getWorkspaceLabel, useShellContext } from "./context";
import { applyTheme } from "./theme";

export function Sidebar({ onNavigate }: { onNavigate: () => void }) {
  const { ws, workspace, isOwner } = useShellContext();
  return (
    <aside className="sidebar" onClick={(event) => (event.target as Element).closest("a") && onNavigate()}>
      <a className="skip-link button" href="#main">
        Skip to content
      </a>
      <WorkspaceMenu />
      <Link href="/new" className="button primary">
        <Plus /> New agent
      </Link>
      <div className="sidebar-scroll stack">
        <nav aria-label="Workspace">
          <NavLink className="sidebar-link" href={`/w/${ws}`}>
            <Bot /> Agents
          </NavLink>
          <NavLink className="sidebar-link" href={`/w/${ws}/drive`}>
            <FolderOpen /> Drive
          </NavLink>
          <MarketLink />
          <SharingLink />
          {!workspace.personal && (
            <NavLink className="sidebar-link" href={`/w/${ws}/members`}>
              <Users /> Members
            </NavLink>
          )}
          <NavLink className="sidebar-link" href={`/w/${ws}/keys`}>
            <KeyRound /> API keys
          </NavLink>
          {isOwner && !workspace.personal && (
            <NavLink className="sidebar-link" href={`/w/${ws}/audit`}>
              <ScrollText /> Audit log
            </NavLink>
          )}
        </nav>
        <AppNav />
        <DraftList />
        <SessionList />
      </div>
      <UserMenu />
    </aside>
  );
}

function WorkspaceMenu() {
  const { workspace, workspaces } = useShellContext();
  const [, navigate] = useLocation();
  const [isCreateOpen, setCreateOpen] = useState(false);
  return (
    <>
      <Menu
        trigger={
          <button type="button" className="sidebar-link" aria-label={`Workspace: ${getWorkspaceLabel(workspace)}`}>
            <Avatar name={getWorkspaceLabel(workspace)} size={1.7} />
            <strong className="grow truncate">{getWorkspaceLabel(workspace)}</strong>
            <ChevronsUpDown />
          </button>
        }
      >
        {workspaces.map((w) => (
          <MenuItem
            key={w.id}
            icon={w.id === workspace.id ? Check : SquareStack}
            onSelect={() => navigate(`/w/${w.slug}`)}
          >
            {getWorkspaceLabel(w)}
          </MenuItem>
        ))}
        <MenuSeparator />
        <MenuItem icon={Plus} onSelect={() => setCreateOpen(true)}>
          New workspace
        </MenuItem>
      </Menu>
      {isCreateOpen && <NewWorkspaceDialog onClose={() => setCreateOpen(false)} />}
    </>
  );
}

function UserMenu() {
  const { user } = useShellContext();
  const [, navigate] = useLocation();
  const name = user.name || user.email;
  // The page load clears the user's data from memory.
  const signOut = () => void client.POST("/api/v1/logout").finally(() => location.assign("/"));
  return (
    <Menu
      trigger={
        <button type="button" className="sidebar-link" aria-label={`Account: ${name}`}>
          <Avatar name={name} size={1.7} />
          <span className="grow truncate">{name}</span>
          <ChevronsUpDown />
        </button>
      }
    >
      <MenuItem icon={UserRound} onSelect={() => navigate("/account")}>
        Your account
      </MenuItem>
      <MenuItem icon={Plug} onSelect={() => navigate("/connections")}>
        My connections
      </MenuItem>
      <MenuItem icon={ChartColumn} onSelect={() => navigate("/usage")}>
        Usage
      </MenuItem>
      <MenuItem icon={BookOpen} onSelect={() => navigate("/reference")}>
        API reference
      </MenuItem>
      {user.admin && (
        <MenuItem icon={UserCog} onSelect={() => navigate("/admin/users")}>
          Users
        </MenuItem>
      )}
      {user.admin && (
        <MenuItem icon={Cpu} onSelect={() => navigate("/admin/providers")}>
          Model providers
        </MenuItem>
      )}
      {user.admin && (
        <MenuItem icon={ScrollText} onSelect={() => navigate("/admin/audit")}>
          Audit log
        </MenuItem>
      )}
      <MenuSeparator />
      <MenuItem icon={Sun} onSelect={() => applyTheme("light")}>
        Light
      </MenuItem>
      <MenuItem icon={Moon} onSelect={() => applyTheme("dark")}>
        Dark
      </MenuItem>
      <MenuItem icon={Monitor} onSelect={() => applyTheme("system")}>
        System theme
      </MenuItem>
      <MenuSeparator />
      <MenuItem icon={LogOut} onSelect={signOut}>
        Sign out
      </MenuItem>
    </Menu>
  );
}
