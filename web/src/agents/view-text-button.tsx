import { ScanText } from "lucide-react";
import { useState } from "react";
import { Button } from "../ui/controls";
import { createLazyComponent } from "../ui/lazy-component";

const DocumentView = createLazyComponent(() => import("./document-view"), null);

/** Opens the DocumentView of the document name. */
export function ViewTextButton(props: { name: string; fileUrl: string; pageUrl: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button tone="quiet" icon={ScanText} aria-label={`Text of ${props.name}`} onClick={() => setOpen(true)}>
        Text
      </Button>
      {isOpen && <DocumentView {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
