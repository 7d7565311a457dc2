import { Choice, Select, TextArea, TextField } from "../ui/controls";
import type { Editor } from "./editor";
import { ModelPicker } from "./model-picker";

/** Returns the default name of a new agent, derived from the first of files. */
export function getDefaultName(files: File[]): string {
  const stem = files[0]?.name.replace(/\.[^.]*$/, "").replaceAll("_", " ");
  return stem?.trim().slice(0, 200) || "Untitled agent";
}

export function GeneralSettings({ editor, isNew }: { editor: Editor; isNew: boolean }) {
  const { values, setValues } = editor;
  const bindField = (
    field: "name" | "description" | "system_prompt_template" | "human_prompt_template" | "language" | "operation_mode",
  ) => ({
    value: values[field] ?? "",
    onChange: (event: { target: { value: string } }) => setValues({ [field]: event.target.value }),
  });
  const temperature = values.model_config?.temperature;
  return (
    <>
      <div className="draft-field-row">
        <TextField
          label="Name"
          maxLength={200}
          required={!isNew}
          placeholder={isNew ? getDefaultName(editor.files) : undefined}
          autoComplete="off"
          {...bindField("name")}
        />
        <TextField label="Description" placeholder="What it is for" autoComplete="off" {...bindField("description")} />
      </div>
      <TextArea
        label="System prompt"
        rows={isNew ? 4 : 9}
        placeholder="How it should behave. For example: Answer from the handbook, briefly, and say so when it does not cover a question."
        hint="{name}, {user_name} and {current_date} are filled in."
        {...bindField("system_prompt_template")}
      />
      <ModelPicker editor={editor} />
      <Select label="Operation mode" {...bindField("operation_mode")}>
        <option value="adaptive">Adaptive: uses tools when they help</option>
        <option value="agentic">Agentic: the same as adaptive</option>
        <option value="conversational">Conversational: never uses tools</option>
        <option value="tool_only">Tool only: calls a tool first</option>
      </Select>
      <details className="draft-advanced">
        <summary>More settings</summary>
        <div className="stack">
          <div className="draft-field-row">
            <TextField
              label="Temperature"
              type="number"
              min={0}
              max={2}
              step="any"
              placeholder="The model's default"
              value={typeof temperature === "number" ? temperature : ""}
              onChange={({ target }) =>
                setValues({
                  model_config: {
                    ...values.model_config,
                    temperature: target.value ? target.valueAsNumber : undefined,
                  },
                })
              }
            />
            <TextField
              label="Earlier exchanges to remember"
              type="number"
              min={0}
              placeholder="Unchanged"
              value={values.max_context_turns ?? ""}
              onChange={({ target }) =>
                setValues({ max_context_turns: target.value ? target.valueAsNumber : undefined })
              }
            />
          </div>
          <TextField
            label="Answer language"
            maxLength={64}
            hint="Until you set one, the agent answers in the user's language."
            {...bindField("language")}
          />
          <TextArea
            label="Message template"
            rows={2}
            hint="Wraps each message, which replaces {question}."
            {...bindField("human_prompt_template")}
          />
          <Choice
            label="Let it change its own files"
            hint="Once saved, it can read and edit its folder, for example to keep notes."
            checked={values.file_tools ?? false}
            onChange={({ target }) => setValues({ file_tools: target.checked })}
          />
        </div>
      </details>
    </>
  );
}
