import type { ComponentProps } from "react";
import { TextField } from "../ui/controls";

type Props = Partial<ComponentProps<typeof TextField>>;

/** Avoids type="email", with which browsers rewrite or reject internationalized addresses that the server accepts. */
export function EmailField(props: Props) {
  return (
    <TextField
      label="Email"
      name="email"
      inputMode="email"
      autoCapitalize="none"
      autoComplete="off"
      spellCheck={false}
      required
      {...props}
    />
  );
}

export function NameField(props: Props) {
  return <TextField label="Name" name="name" maxLength={100} autoComplete="off" {...props} />;
}

export function PasswordField(props: Props) {
  return (
    <TextField label="Password" name="password" type="password" autoComplete="current-password" required {...props} />
  );
}

export function NewPasswordField(props: Props) {
  return <PasswordField autoComplete="new-password" minLength={8} hint="At least 8 characters." {...props} />;
}
