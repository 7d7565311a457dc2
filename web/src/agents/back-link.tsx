import { ArrowLeft } from "lucide-react";
import { Link, useLocation } from "wouter";

/** On narrow screens, links from the selected item back to its list. */
export function BackLink() {
  const [location] = useLocation();
  return (
    <Link href={location} className="button quiet icon back-link" aria-label="Back to the list">
      <ArrowLeft />
    </Link>
  );
}
