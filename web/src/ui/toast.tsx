import { X } from "lucide-react";
import { useSyncExternalStore } from "react";
import { Link } from "wouter";

type Toast = { id: number; text: string; link?: { href: string; label: string } };

let toasts: Toast[] = [];
let lastId = 0;
const listeners = new Set<() => void>();

function setToasts(next: Toast[]) {
  toasts = next;
  listeners.forEach((listener) => listener());
}

const dismissToast = (id: number) => setToasts(toasts.filter((t) => t.id !== id));

/** Shows text as a temporary notification, with an optional link. */
export function showToast(text: string, link?: Toast["link"]) {
  const id = ++lastId;
  setToasts([...toasts.slice(-2), { id, text, link }]);
  setTimeout(() => dismissToast(id), link ? 12_000 : 5_000);
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function Toasts() {
  return (
    <div className="toasts stack tight" role="status">
      {useSyncExternalStore(subscribe, () => toasts).map(({ id, text, link }) => (
        <div key={id} className="card row">
          <span className="grow">{text}</span>
          {link && (
            <Link href={link.href} onClick={() => dismissToast(id)}>
              {link.label}
            </Link>
          )}
          <button type="button" className="button quiet icon" aria-label="Dismiss" onClick={() => dismissToast(id)}>
            <X />
          </button>
        </div>
      ))}
    </div>
  );
}
