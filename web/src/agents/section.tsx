import type { ReactNode } from "react";

/** The scrollable content area of a tab. */
export function TabPanel({ children }: { children: ReactNode }) {
  return (
    <div className="agent-tab">
      <div className="page narrow stack">{children}</div>
    </div>
  );
}

type SectionProps = { title: string; description?: ReactNode; action?: ReactNode; children?: ReactNode };

export function Section({ title, description, action, children }: SectionProps) {
  return (
    <section className="stack">
      <header className="row wrap">
        <div className="grow stack tight">
          <h2>{title}</h2>
          {description && <p className="muted small">{description}</p>}
        </div>
        {action}
      </header>
      {children}
    </section>
  );
}
