package search

import (
	"regexp"
	"slices"
	"strings"
)

// Item is a named entry of a list, such as a tool or a skill.
type Item struct{ Name, Description string }

// ItemHit is an item that matches a query.
type ItemHit struct {
	Segment int // the index in the segments given to RankItems
	Item    int // the index in the items given to BuildItems
}

const (
	itemNameWeight      = 3    // a word of a name counts as this many words of a description
	maxDescriptionBytes = 2000 // the rest of a description is not indexed
)

var camelCaseBoundary = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)

// BuildItems indexes items for RankItems.
func BuildItems(items []Item) *Segment {
	pages := make([]Page, len(items))
	for i, item := range items {
		description := strings.ToValidUTF8(item.Description[:min(len(item.Description), maxDescriptionBytes)], "")
		pages[i].Text = strings.Repeat(expandCamelCase(item.Name)+" ", itemNameWeight) + description
	}
	return Build(pages)
}

// RankItems returns at most limit items of segments that match query and pass isEligible, the best first.
func RankItems(query string, limit int, isEligible func(ItemHit) bool, segments ...*Segment) (hits []ItemHit) {
	ranking, chunkCount := NewRanking(expandCamelCase(query)), 0
	for id, segment := range segments {
		ranking.Add(id, segment)
		chunkCount += segment.ChunkCount()
	}
	for _, chunk := range ranking.GetTopHits(chunkCount) {
		hit := ItemHit{chunk.Segment, int(segments[chunk.Segment].getChunkRecord(chunk.Chunk).page)}
		if len(hits) == limit {
			break
		} else if !slices.Contains(hits, hit) && isEligible(hit) {
			hits = append(hits, hit)
		}
	}
	return hits
}

// expandCamelCase appends the parts of the camel-case words in text, so that "getGitHubIssue" matches "issue".
func expandCamelCase(text string) string {
	if parts := camelCaseBoundary.ReplaceAllString(text, "$1 $2"); parts != text {
		return text + " " + parts
	}
	return text
}
