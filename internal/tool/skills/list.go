package skills

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"roost/internal/agent/definition"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/cache"
	"roost/internal/tool"
)

const maxCachedIndexBytes = 8 << 20

// skillIndexes caches search indexes by the SHA-256 of the skills' names and descriptions, so an entry is never stale.
var skillIndexes = cache.New(maxCachedIndexBytes, func(_ [sha256.Size]byte, index *search.Segment) int { return index.Size() })

type searchSkillsArgs struct {
	Query string `json:"query" jsonschema:"A few words that describe the task."`
}

var searchSkillsSpec = tool.Define[searchSkillsArgs]("search_skills", "Returns the names and descriptions of the skills that best match a task.")

func formatSkill(s definition.Skill) string { return "- " + s.Name + ": " + s.Description + "\n" }

// canListSkills reports whether the names and descriptions of all skills fit in maxTokens.
func canListSkills(skills []definition.Skill, maxTokens int) bool {
	for _, s := range skills {
		if maxTokens -= llm.EstimateTokens(formatSkill(s)); maxTokens < 0 {
			return false
		}
	}
	return true
}

// describeSkills lists every skill with its description, or else refers to search_skills.
func describeSkills(skills []definition.Skill, maxTokens int) string {
	if len(skills) == 0 {
		return ""
	}
	if canListSkills(skills, maxTokens) {
		list, _ := renderWithinBudget(skills, maxTokens, formatSkill)
		return "You have these skills. When a task fits one, call load_skill first and follow its instructions.\n" + list
	}
	return fmt.Sprintf("You have %d skills. Before you start a task, call search_skills. When the task fits a skill, call "+
		"load_skill and follow its instructions. Their names:\n", len(skills)) +
		formatNameList(skills, maxTokens/2, func(s definition.Skill) string { return s.Name })
}

func (s toolset) searchSkills(_ context.Context, args searchSkillsArgs) (tool.Result, error) {
	hits := search.RankItems(args.Query, maxHits, func(search.ItemHit) bool { return true }, getSkillIndex(s.Skills))
	output, _ := renderWithinBudget(hits, s.limits.ResultTokens, func(hit search.ItemHit) string { return formatSkill(s.Skills[hit.Item]) })
	return tool.Result{Output: cmp.Or(output, "No skill matches. Try other words, or continue without a skill.")}, nil
}

func getSkillIndex(skills []definition.Skill) *search.Segment {
	items, digest := make([]search.Item, len(skills)), sha256.New()
	for i, s := range skills {
		items[i] = search.Item{Name: s.Name, Description: s.Description}
		fmt.Fprintf(digest, "%d %d %s%s", len(s.Name), len(s.Description), s.Name, s.Description)
	}
	key := [sha256.Size]byte(digest.Sum(nil))
	index, found := skillIndexes.GetIfPresent(key)
	if !found {
		index = search.BuildItems(items)
		skillIndexes.Set(key, index)
	}
	return index
}
