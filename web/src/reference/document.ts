/** The subset of OpenAPI 3.1 that Roost's document uses. */
export type Schema = {
  $ref?: string;
  type?: string | string[];
  format?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  oneOf?: Schema[];
  anyOf?: Schema[];
};
export type Body = { description?: string; content?: Record<string, { schema?: Schema }> };
export type Operation = {
  operationId: string;
  summary?: string;
  description?: string;
  tags?: string[];
  security?: object[];
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema?: Schema }[];
  requestBody?: Body;
  responses?: Record<string, Body>;
  "x-role"?: string;
  "x-scope"?: string;
};
export type Document = {
  info: { version: string };
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
};
export type Route = Operation & { method: string; path: string };

/** Returns the routes of doc that contain every term of search, grouped by tag. */
export function findRoutes(doc: Document, search: string): [string, Route[]][] {
  const terms = search.toLowerCase().split(/\s+/);
  const groups = new Map<string, Route[]>();
  for (const [path, methods] of Object.entries(doc.paths))
    for (const [method, operation] of Object.entries(methods)) {
      const { operationId, summary, description, tags: [tag = "Other"] = [] } = operation;
      const text = [method, path, operationId, summary, description, tag].join(" ").toLowerCase();
      if (terms.every((term) => text.includes(term)))
        groups.set(tag, [...(groups.get(tag) ?? []), { ...operation, method: method.toUpperCase(), path }]);
    }
  return [...groups].sort(([a], [b]) => a.localeCompare(b));
}

const getRefName = (ref: string) => ref.slice(ref.lastIndexOf("/") + 1);

export function resolveSchema(doc: Document, schema: Schema): Schema {
  return schema.$ref ? { ...doc.components.schemas[getRefName(schema.$ref)], ...schema } : schema;
}

function getValueSchema({ additionalProperties: values }: Schema): Schema | undefined {
  return typeof values === "object" && Object.keys(values).length > 0 ? values : undefined;
}

/** Formats a schema as a TypeScript type. */
export function formatType(doc: Document, unresolved: Schema): string {
  const schema = resolveSchema(doc, unresolved);
  const [variants, values] = [schema.oneOf ?? schema.anyOf, getValueSchema(schema)];
  const literals = schema.const === undefined ? schema.enum : [schema.const];
  if (literals) return literals.map((value) => JSON.stringify(value)).join(" | ");
  if (unresolved.$ref && (schema.properties ?? variants)) return getRefName(unresolved.$ref);
  if (variants) return variants.map((variant) => formatType(doc, variant)).join(" | ");
  if (schema.items) return `Array<${formatType(doc, schema.items)}>`;
  if (values) return `Record<string, ${formatType(doc, values)}>`;
  return schema.format === "binary" ? "bytes" : [schema.type ?? "any"].flat().join(" | ");
}

/** Returns the object schemas within a schema: itself, its elements or its variants. */
export function listObjectSchemas(doc: Document, unresolved: Schema): Schema[] {
  const schema = resolveSchema(doc, unresolved);
  if (schema.properties) return [schema];
  const element = schema.items ?? getValueSchema(schema);
  return (schema.oneOf ?? schema.anyOf ?? (element ? [element] : [])).flatMap((inner) => listObjectSchemas(doc, inner));
}
