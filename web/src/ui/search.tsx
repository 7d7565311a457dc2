import { Search } from "lucide-react";
import { useSearchParams } from "wouter";
import { Button, Form } from "./controls";

/** Returns the URL parameter name and a setter that preserves other parameters. An empty value removes it. */
export function useSearchParam(name: string) {
  const [searchParams, setSearchParams] = useSearchParams();
  function setValue(value: string) {
    const next = new URLSearchParams(searchParams);
    if (value) next.set(name, value);
    else next.delete(name);
    setSearchParams(next, { replace: true });
  }
  return [searchParams.get(name)?.trim() ?? "", setValue] as const;
}

/** Writes the search text to the URL parameter q; read it with useSearchParam("q"). */
export function SearchForm({ label, placeholder = label }: { label: string; placeholder?: string }) {
  const [q, setQ] = useSearchParam("q");
  return (
    <Form className="row" role="search" onSubmit={({ getText }) => setQ(getText("q"))}>
      <input
        type="search"
        name="q"
        className="input"
        aria-label={label}
        placeholder={placeholder}
        defaultValue={q}
        onChange={(event) => event.target.value === "" && setQ("")}
      />
      <Button type="submit" icon={Search}>
        Search
      </Button>
    </Form>
  );
}
