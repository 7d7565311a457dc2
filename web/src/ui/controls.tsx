import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { useId, useState, type ComponentProps, type ReactNode } from "react";
import { showToast } from "./toast";

type ButtonProps = ComponentProps<"button"> & {
  tone?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  busy?: boolean;
};

export function Button({ tone, icon: Icon, busy, disabled, className = "", children, ...rest }: ButtonProps) {
  return (
    <button type="button" className={`button ${tone ?? ""} ${className}`} disabled={disabled || busy} {...rest}>
      {busy ? <Spinner /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, className = "", ...rest }: ButtonProps & { label: string; icon: LucideIcon }) {
  return <Button tone="quiet" className={`icon ${className}`} aria-label={label} title={label} {...rest} />;
}

export function Spinner() {
  return <LoaderCircle className="spinner" />;
}

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [copied, setCopied] = useState(false);
  async function copyText() {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), 1500);
    } catch {
      showToast("The browser did not allow copying. Select the text instead.");
    }
  }
  return <IconButton label={copied ? "Copied" : label} icon={copied ? Check : Copy} onClick={() => void copyText()} />;
}

type LabelProps = { label: string; hint?: ReactNode };
type ControlProps = { id: string; className: string; "aria-describedby"?: string };

function Field({ label, hint, renderControl }: LabelProps & { renderControl: (props: ControlProps) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {renderControl({ id, className: "input", "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && (
        <p id={`${id}-hint`} className="muted small">
          {hint}
        </p>
      )}
    </div>
  );
}

export function TextField({ label, hint, ...rest }: LabelProps & ComponentProps<"input">) {
  return <Field label={label} hint={hint} renderControl={(props) => <input {...props} {...rest} />} />;
}

export function TextArea({ label, hint, ...rest }: LabelProps & ComponentProps<"textarea">) {
  return <Field label={label} hint={hint} renderControl={(props) => <textarea rows={4} {...props} {...rest} />} />;
}

export function Select({ label, hint, ...rest }: LabelProps & ComponentProps<"select">) {
  return <Field label={label} hint={hint} renderControl={(props) => <select {...props} {...rest} />} />;
}

/** A checkbox, or a radio button with type="radio". */
export function Choice({ label, hint, ...rest }: LabelProps & ComponentProps<"input">) {
  return (
    <label className="choice">
      <input type="checkbox" {...rest} />
      <span className="grow">
        {label}
        {hint && <div className="muted small">{hint}</div>}
      </span>
    </label>
  );
}

/** Accessors for the named fields of a submitted form. */
export type FormFields = { getText: (name: string) => string; getAll: (name: string) => string[] };

export function Form({
  onSubmit,
  ...rest
}: Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit: (fields: FormFields) => void }) {
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        const getAll = (name: string) => data.getAll(name).filter((value) => typeof value === "string");
        onSubmit({ getAll, getText: (name) => getAll(name)[0] ?? "" });
      }}
      {...rest}
    />
  );
}
