import { useState, type ReactNode } from "react";
import { Button, Form, type FormFields } from "../ui/controls";
import { useTitle } from "../ui/layout";
import logo from "../ui/roost.svg";
import { ErrorNote } from "../ui/states";
import "./users.css";

type AuthLayoutProps = { title: string; description: ReactNode; footer?: ReactNode; children?: ReactNode };

/** The layout of the unauthenticated screens: sign-in, setup and invitation. */
export function AuthLayout({ title, description, footer, children }: AuthLayoutProps) {
  useTitle(title);
  return (
    <main className="auth-page">
      <div className="auth-brand row">
        <img src={logo} alt="" width={36} height={36} /> Roost
      </div>
      <div className="card stack">
        <header className="stack tight">
          <h1>{title}</h1>
          <p className="muted">{description}</p>
        </header>
        {children}
      </div>
      {footer && <p className="muted small">{footer}</p>}
    </main>
  );
}

type AuthFormProps = { action: string; onSubmit: (fields: FormFields) => Promise<void>; children?: ReactNode };

/**
 * A form whose onSubmit ends with a page load. It stays busy after success and, unlike a mutation, invalidates no
 * query.
 */
export function AuthForm({ action, onSubmit, children }: AuthFormProps) {
  const [state, setState] = useState<{ busy?: boolean; error?: unknown }>({});
  function handleSubmit(fields: FormFields) {
    setState({ busy: true });
    onSubmit(fields).catch((error: unknown) => setState({ error }));
  }
  return (
    <Form onSubmit={handleSubmit}>
      {children}
      <ErrorNote error={state.error} />
      <Button type="submit" tone="primary" busy={state.busy}>
        {action}
      </Button>
    </Form>
  );
}
