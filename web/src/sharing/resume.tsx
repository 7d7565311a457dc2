import { useState } from "react";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { SharePreview } from "./preview";

type Props = {
  /** The name of the share or listing, shown after "Resume". */
  subject: string;
  /** The users who will be able to read the directory. */
  recipients: string;
  path: string | undefined;
  onResume: () => Promise<unknown>;
};

/** Resumes a suspended share or listing, after showing the files that are currently at path. */
export function ResumeButton({ subject, recipients, path, onResume }: Props) {
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  return (
    <>
      <Button aria-label={`Resume ${subject}`} onClick={() => setConfirmOpen(true)}>
        Resume
      </Button>
      {isConfirmOpen && (
        <FormDialog
          title={`Resume ${subject}?`}
          action="Resume"
          onClose={() => setConfirmOpen(false)}
          onSubmit={onResume}
        >
          <p>Its folder was removed or replaced on disk. If you resume it, {recipients} can read what is there now.</p>
          {path && <SharePreview path={path} />}
        </FormDialog>
      )}
    </>
  );
}
