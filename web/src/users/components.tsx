import type { ComponentProps, ReactNode, RefObject } from "react";
import { Button, CopyButton } from "../ui/controls";
import { Avatar } from "../ui/layout";
import { Dialog } from "../ui/overlays";
import { Badge, QueryResult, LoadMoreButton } from "../ui/states";
import "./users.css";

type UserInfo = { name: string; email: string };

export const getDisplayName = (user: UserInfo) => user.name || user.email;

export function UserSummary({ user, isCurrentUser }: { user: UserInfo; isCurrentUser: boolean }) {
  return (
    <>
      <Avatar name={getDisplayName(user)} />
      <div className="grow user-summary">
        <strong>{getDisplayName(user)}</strong> {isCurrentUser && <Badge>You</Badge>}
        {user.name && <p className="muted small">{user.email}</p>}
      </div>
    </>
  );
}

type PagedQuery<T> = ComponentProps<typeof LoadMoreButton>["query"] &
  ComponentProps<typeof QueryResult<{ pages: { items: T[] }[] }>>["query"];
type PagedListProps<T> = { label: string; query: PagedQuery<T>; empty?: ReactNode; children: (item: T) => ReactNode };

export function PagedList<T>({ label, query, empty, children }: PagedListProps<T>) {
  return (
    <QueryResult query={query}>
      {({ pages }) =>
        pages[0]?.items.length ? (
          <>
            <ul className="list" aria-label={label}>
              {pages.flatMap((page) => page.items).map(children)}
            </ul>
            <LoadMoreButton query={query} />
          </>
        ) : (
          empty
        )
      }
    </QueryResult>
  );
}

/** Shows text with a copy button. A click selects all of it, as a fallback if the clipboard API is unavailable. */
export function CopyableText({ name, text }: { name: string; text: string }) {
  return (
    <div className="copyable row" role="group" aria-label={name}>
      <code className="grow">{text}</code>
      <CopyButton text={text} label={`Copy ${name.toLowerCase()}`} />
    </div>
  );
}

type SecretDialogProps = {
  title: string;
  triggerRef: RefObject<HTMLElement | null>;
  onClose: () => void;
  children: ReactNode;
};

/** Shows a secret once. The form that opened it has unmounted, so focus returns to triggerRef on close. */
export function SecretDialog({ title, triggerRef, onClose, children }: SecretDialogProps) {
  function closeDialog() {
    onClose();
    setTimeout(() => triggerRef.current?.focus());
  }
  return (
    <Dialog title={title} onClose={closeDialog}>
      <p className="muted">Copy it now. Roost cannot show it again.</p>
      {children}
      <div className="actions">
        <Button tone="primary" onClick={closeDialog}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}
