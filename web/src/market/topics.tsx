import { Box, Code, Handshake, Headset, Heart, Megaphone, Users, Workflow } from "lucide-react";

const topics = [
  { tag: "sales", label: "Sales", Icon: Handshake },
  { tag: "marketing", label: "Marketing", Icon: Megaphone },
  { tag: "engineering", label: "Engineering", Icon: Code },
  { tag: "customer-support", label: "Support", Icon: Headset },
  { tag: "operations", label: "Operations", Icon: Workflow },
  { tag: "people", label: "People", Icon: Users },
  { tag: "product", label: "Product", Icon: Box },
  { tag: "personal", label: "Personal", Icon: Heart },
] as const;

export type Topic = (typeof topics)[number]["tag"];

type Props = { selected: readonly string[]; isAtLimit?: boolean; onToggle: (tag: Topic) => void };

/** Toggle buttons for the eight recommendation tags. If isAtLimit is set, unselected tags are disabled. */
export function TopicPicker({ selected, isAtLimit, onToggle }: Props) {
  return (
    <div className="chips row wrap" role="group" aria-label="Topics">
      {topics.map(({ tag, label, Icon }) => (
        <button
          key={tag}
          type="button"
          className="button"
          aria-pressed={selected.includes(tag)}
          disabled={isAtLimit && !selected.includes(tag)}
          onClick={() => onToggle(tag)}
        >
          <Icon /> {label}
        </button>
      ))}
    </div>
  );
}

export const isTopic = (tag: string) => topics.some((topic) => topic.tag === tag);

export const toggleItem = <T,>(items: T[], item: T) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
