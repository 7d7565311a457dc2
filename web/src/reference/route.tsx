import { useEffect, useRef, useState } from "react";
import { Badge, type Tone } from "../ui/states";
import { formatType, type Body, type Document, type Route } from "./document";
import { Field, Fields } from "./fields";

const methodTones: Record<string, Tone> = { POST: "success", PUT: "warning", PATCH: "warning", DELETE: "error" };

/** A collapsible row for route. It starts expanded if the URL fragment is its operation ID. */
export function RouteRow({ doc, route }: { doc: Document; route: Route }) {
  const [isLinkTarget] = useState(location.hash === `#${route.operationId}`);
  const [open, setOpen] = useState(isLinkTarget);
  const rowRef = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    if (isLinkTarget) rowRef.current?.scrollIntoView();
  }, [isLinkTarget]);
  return (
    <details ref={rowRef} id={route.operationId} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Badge tone={methodTones[route.method]}>{route.method}</Badge>
        <code>{route.path}</code>
        <span className="muted small">{route.summary}</span>
      </summary>
      {open && <RouteDetails doc={doc} route={route} />}
    </details>
  );
}

function describeAccess({ security, "x-role": role, "x-scope": scope }: Route): string {
  if (role)
    return `Needs the role ${role}. ${scope ? `An API key needs the scope ${scope}.` : "Not available to API keys."}`;
  return security?.length ? "Needs a credential." : "Needs no credential.";
}

function RouteDetails({ doc, route }: { doc: Document; route: Route }) {
  return (
    <div className="stack">
      {route.description && <p>{route.description}</p>}
      <p className="muted small">
        {describeAccess(route)} Link: <a href={`#${route.operationId}`}>{route.operationId}</a>
      </p>
      {route.parameters && (
        <div className="stack tight">
          <h3>Parameters</h3>
          <ul className="api-fields">
            {route.parameters.map(({ name, in: location, schema = {}, required, description }) => (
              <Field
                key={location + name}
                {...{ doc, name, location, schema, required }}
                descriptionOverride={description}
              />
            ))}
          </ul>
        </div>
      )}
      {route.requestBody && (
        <div className="stack tight">
          <h3>Request</h3>
          <Content doc={doc} body={route.requestBody} />
        </div>
      )}
      <div className="stack tight">
        <h3>Responses</h3>
        {Object.entries(route.responses ?? {}).map(([status, response]) => (
          <details key={status} open={status.startsWith("2")}>
            <summary>
              <code>{status}</code> {response.description}
            </summary>
            <Content doc={doc} body={response} />
          </details>
        ))}
      </div>
    </div>
  );
}

function Content({ doc, body }: { doc: Document; body: Body }) {
  return Object.entries(body.content ?? {}).map(([mediaType, { schema = {} }]) => (
    <div key={mediaType}>
      <p className="muted small">
        {mediaType} · <code>{formatType(doc, schema)}</code>
      </p>
      <Fields doc={doc} schema={schema} />
    </div>
  ));
}
