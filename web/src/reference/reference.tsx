import { useQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { Link } from "wouter";
import { fetchOrThrow } from "../api/client";
import { Page } from "../ui/layout";
import { SearchForm, useSearchParam } from "../ui/search";
import { EmptyState, QueryResult } from "../ui/states";
import { findRoutes, type Document } from "./document";
import "./reference.css";
import { RouteRow } from "./route";

async function fetchDocument() {
  return (await (await fetchOrThrow("/openapi.json")).json()) as Document;
}

export default function Reference() {
  const query = useQuery({ queryKey: ["openapi"], queryFn: fetchDocument, staleTime: Infinity });
  return (
    <main className="api-reference">
      <Page
        title="API reference"
        description={
          <>
            Every route of this server, from <a href="/openapi.json">openapi.json</a>. Send a sign-in’s token or an API
            key as <code>Authorization: Bearer …</code>
          </>
        }
        actions={
          <Link href="/" className="button">
            Open Roost
          </Link>
        }
      >
        <SearchForm label="Search the routes" placeholder="A path, a method or a few words" />
        <QueryResult query={query}>{(doc) => <Routes doc={doc} />}</QueryResult>
      </Page>
    </main>
  );
}

function Routes({ doc }: { doc: Document }) {
  const [search] = useSearchParam("q");
  const groups = findRoutes(doc, search);
  if (groups.length === 0)
    return (
      <EmptyState icon={SearchX} title="No route matches">
        Try fewer words, or a part of the path.
      </EmptyState>
    );
  return (
    <>
      <nav aria-label="Topics" className="row wrap small">
        {groups.map(([tag]) => (
          <a key={tag} href={`#${tag}`}>
            {tag}
          </a>
        ))}
      </nav>
      {groups.map(([tag, routes]) => (
        <section key={tag} id={tag} className="stack tight">
          <h2>{tag}</h2>
          <div className="card api-routes">
            {routes.map((route) => (
              <RouteRow key={route.operationId} doc={doc} route={route} />
            ))}
          </div>
        </section>
      ))}
    </>
  );
}
