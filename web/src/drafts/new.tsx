import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import type { Schemas } from "../api/client";
import { Button } from "../ui/controls";
import { Page } from "../ui/layout";
import { useEditor, type Settings } from "./editor";
import { getDefaultName } from "./general";
import { draftsPath } from "./phase";
import { SettingsForm } from "./settings-form";

const defaults: Settings = {
  operation_mode: "adaptive",
  max_context_turns: 5,
  use_vector: true,
  vector_config: { rag_mode: "vector" },
};

export default function NewDraft() {
  const [, navigate] = useLocation();
  const editor = useEditor("new", defaults);
  const createMutation = useMutation({
    mutationFn: () => {
      const name = editor.values.name?.trim() || getDefaultName(editor.files);
      return editor.submitSettings<Schemas["DraftCreated"]>(
        "POST",
        draftsPath,
        { ...defaults, ...editor.changes, name },
        () => import("./draft"),
      );
    },
  });
  // A callback passed to mutate does not run if the component unmounts during the upload.
  const createDraft = () =>
    createMutation.mutate(undefined, { onSuccess: (draft) => navigate(`/drafts/${draft.chatbot_id}`) });
  return (
    <div className="draft-new">
      <Page
        narrow
        title="New agent"
        description="Drop in a document and press Create. Everything else can wait until you have tried it."
      >
        <SettingsForm editor={editor} onSubmit={createDraft}>
          <span className="grow muted small">It stays a private draft until you save it.</span>
          <Button type="submit" tone="primary" busy={createMutation.isPending}>
            Create
          </Button>
        </SettingsForm>
      </Page>
    </div>
  );
}
