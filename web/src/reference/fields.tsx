import { useState } from "react";
import { listObjectSchemas, resolveSchema, formatType, type Document, type Schema } from "./document";

type FieldProps = {
  doc: Document;
  name: string;
  schema: Schema;
  required?: boolean;
  location?: string;
  descriptionOverride?: string;
};

/** A parameter or property. Nested fields render only when expanded, because schema can be recursive. */
export function Field({ doc, name, schema, required, location, descriptionOverride }: FieldProps) {
  const [open, setOpen] = useState(false);
  const { description, default: defaultValue, minimum, maximum, maxLength } = resolveSchema(doc, schema);
  const constraints = [
    location && `in the ${location}`,
    required && "required",
    defaultValue !== undefined && `default ${JSON.stringify(defaultValue)}`,
    minimum !== undefined && `at least ${minimum}`,
    maximum !== undefined && `at most ${maximum}`,
    maxLength !== undefined && `up to ${maxLength} characters`,
  ];
  return (
    <li>
      <div className="row wrap">
        <code>
          <strong>{name}</strong>
        </code>
        <code className="muted">{formatType(doc, schema)}</code>
        <span className="muted small">{constraints.filter(Boolean).join(" · ")}</span>
      </div>
      <p className="small">{descriptionOverride ?? description}</p>
      {listObjectSchemas(doc, schema).length > 0 && (
        <details onToggle={(event) => setOpen(event.currentTarget.open)}>
          <summary className="muted small">Fields of {name}</summary>
          {open && <Fields doc={doc} schema={schema} />}
        </details>
      )}
    </li>
  );
}

export function Fields({ doc, schema }: { doc: Document; schema: Schema }) {
  return listObjectSchemas(doc, schema).map(({ properties = {}, required = [] }, i) => (
    <div key={i}>
      {i > 0 && <p className="muted small">or</p>}
      <ul className="api-fields">
        {Object.entries(properties)
          .sort(([a], [b]) => Number(required.includes(b)) - Number(required.includes(a)))
          .map(([name, property]) => (
            <Field key={name} doc={doc} name={name} schema={property} required={required.includes(name)} />
          ))}
      </ul>
    </div>
  ));
}
