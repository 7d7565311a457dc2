import { useMutation } from "@tanstack/react-query";
import { X, type LucideIcon } from "lucide-react";
import { Dialog as RadixDialog, DropdownMenu } from "radix-ui";
import { useState, type ReactElement, type ReactNode } from "react";
import { Button, Form, IconButton, type FormFields } from "./controls";
import { ErrorNote } from "./states";

type DialogProps = { title: string; onClose: () => void; wide?: boolean; children: ReactNode };

/** A modal dialog that is open while mounted, and restores focus on close. */
export function Dialog({ title, onClose, wide, children }: DialogProps) {
  const [previousFocus] = useState(() => document.activeElement);
  return (
    <RadixDialog.Root open onOpenChange={onClose}>
      <RadixDialog.Portal>
        <RadixDialog.Overlay className="overlay" />
        <RadixDialog.Content
          className={`dialog card stack ${wide ? "wide" : ""}`}
          aria-describedby={undefined}
          onCloseAutoFocus={() => previousFocus instanceof HTMLElement && previousFocus.focus()}
        >
          <div className="row">
            <RadixDialog.Title className="grow">{title}</RadixDialog.Title>
            <IconButton label="Close" icon={X} onClick={onClose} />
          </div>
          {children}
        </RadixDialog.Content>
      </RadixDialog.Portal>
    </RadixDialog.Root>
  );
}

type FormDialogProps = DialogProps & {
  action: string;
  danger?: boolean;
  onSubmit: (fields: FormFields) => Promise<unknown>;
};

/** A form or confirmation dialog. It shows the error if onSubmit rejects, and closes if it resolves. */
export function FormDialog({ action, danger, onSubmit, children, ...dialog }: FormDialogProps) {
  const submitMutation = useMutation({ mutationFn: onSubmit, onSuccess: () => dialog.onClose() });
  return (
    <Dialog {...dialog}>
      <Form onSubmit={(fields) => submitMutation.mutate(fields)}>
        {children}
        <ErrorNote error={submitMutation.error} />
        <div className="actions">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" tone={danger ? "danger" : "primary"} busy={submitMutation.isPending}>
            {action}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

export function Menu({ trigger, children }: { trigger: ReactElement; children: ReactNode }) {
  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger asChild>{trigger}</DropdownMenu.Trigger>
      <DropdownMenu.Portal>
        <DropdownMenu.Content className="menu" align="start" sideOffset={4} collisionPadding={8}>
          {children}
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  );
}

export function MenuItem({
  icon: Icon,
  danger,
  onSelect,
  children,
}: {
  icon: LucideIcon;
  danger?: boolean;
  onSelect: () => void;
  children: ReactNode;
}) {
  return (
    <DropdownMenu.Item className={`row ${danger ? "danger" : ""}`} onSelect={onSelect}>
      <Icon />
      <span className="truncate">{children}</span>
    </DropdownMenu.Item>
  );
}

export const MenuSeparator = DropdownMenu.Separator;
