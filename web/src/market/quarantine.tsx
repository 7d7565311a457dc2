import { ShieldAlert, ShieldCheck } from "lucide-react";
import { useState } from "react";
import { Section } from "../agents/section";
import { client } from "../api/client";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { getListingParams, type Listing } from "./listing";

/** Lets an administrator block or unblock the installs and updates of listing. */
export function QuarantineSection({ listing: { _id, title, quarantined } }: { listing: Listing }) {
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  const action = quarantined ? "Lift quarantine" : "Quarantine";
  const body = { quarantined: !quarantined };
  return (
    <div className="card">
      <Section
        title="Administration"
        description="A quarantine stops a listing's installs and updates in every workspace."
      >
        <div>
          <Button icon={quarantined ? ShieldCheck : ShieldAlert} onClick={() => setConfirmOpen(true)}>
            {action}
          </Button>
        </div>
      </Section>
      {isConfirmOpen && (
        <FormDialog
          title={quarantined ? `Lift the quarantine of ${title}?` : `Quarantine ${title}?`}
          action={action}
          danger={!quarantined}
          onClose={() => setConfirmOpen(false)}
          onSubmit={() => client.POST("/v1/marketplace/{listingId}/quarantined", { ...getListingParams(_id), body })}
        >
          <p>
            {quarantined
              ? "Its subscribers get its newest version. Unless its publisher has removed it, it returns to the catalog."
              : "It is hidden from the catalog, and its subscribers get no updates. Their copies continue to work."}
          </p>
        </FormDialog>
      )}
    </div>
  );
}
