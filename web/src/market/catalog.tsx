import { keepPreviousData } from "@tanstack/react-query";
import { SearchX, ShieldCheck, X } from "lucide-react";
import { api, cursorPagination } from "../api/client";
import { Button } from "../ui/controls";
import { SearchForm, useSearchParam } from "../ui/search";
import { EmptyState, QueryResult, LoadMoreButton } from "../ui/states";
import { MarketLayout } from "./layout";
import { ListingCards } from "./listing";
import { isTopic, TopicPicker } from "./topics";

/** Lists the available listings or, if withdrawn is set (administrators only), the removed and quarantined ones. */
export default function Catalog({ withdrawn }: { withdrawn?: boolean }) {
  const [q] = useSearchParam("q");
  const [tag, setTag] = useSearchParam("tag");
  const list = api.useInfiniteQuery(
    "get",
    "/v1/marketplace",
    { params: { query: { q, tag, withdrawn } } },
    { ...cursorPagination, placeholderData: keepPreviousData },
  );
  return (
    <MarketLayout>
      {!withdrawn && (
        <div className="stack">
          <SearchForm label="Search the marketplace" placeholder="What do you need help with?" />
          <TopicPicker selected={[tag]} onToggle={(topic) => setTag(topic === tag ? "" : topic)} />
          {tag && !isTopic(tag) && (
            <div className="chips row">
              <Button icon={X} aria-pressed onClick={() => setTag("")}>
                <span className="truncate">Tagged {tag}</span>
              </Button>
            </div>
          )}
        </div>
      )}
      <QueryResult query={{ ...list, data: list.data?.pages.flatMap((page) => page.items) }}>
        {(listings) =>
          listings.length > 0 ? (
            <ListingCards label="Listings" listings={listings} />
          ) : withdrawn ? (
            <EmptyState icon={ShieldCheck} title="No withdrawn listings">
              Listings that are removed or in quarantine appear here. To quarantine one, open its page.
            </EmptyState>
          ) : (
            <EmptyState icon={SearchX} title="No listing matches">
              Try other words{tag && ", or clear the tag"}.
            </EmptyState>
          )
        }
      </QueryResult>
      <LoadMoreButton query={list} />
    </MarketLayout>
  );
}
