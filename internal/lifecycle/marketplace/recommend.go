package marketplace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"roost/internal/knowledge/search"
)

// Recommendation is an official agent, and the reason for recommending it.
type Recommendation struct{ AgentName, Reason string }

const (
	recommendationCount = 4
	maxReasonLength     = 200
	maxQuotedWords      = 3    // words of the purpose, in one reason
	hintBonus           = 0.6  // the best keyword match and the best semantic match each score 1
	minScoreRatio       = 0.25 // relative to the best score; lower matches are noise
)

// candidate is an official agent with its match results.
type candidate struct {
	officialAgent
	matchedWords    []string // the words of the purpose that its text contains
	isTopicMatch    bool     // one of them is in its title, tags or category keywords
	hint            string   // one of its tags that was requested
	isSemanticMatch bool
	score           float64
}

// Recommend returns four official agents that this server can run, best first, or none if purpose matches nothing. hints
// are tags, which boost their agents and lower the match threshold.
func (s *Service) Recommend(ctx context.Context, purpose string, hints []string) ([]Recommendation, error) {
	candidates, err := s.listCandidates(ctx)
	if err != nil || len(candidates) < recommendationCount {
		return nil, err
	}
	words := extractKeywords(purpose)
	scoreKeywords(candidates, words)
	if len(words) > 0 {
		s.scoreSemantic(ctx, candidates, purpose)
	}
	minMatchedWords := 2 // one word of many may be a coincidence
	if len(words) <= 2 || len(hints) > 0 {
		minMatchedWords = 1
	}
	if !slices.ContainsFunc(candidates, func(c candidate) bool {
		return c.isSemanticMatch || c.isTopicMatch || len(c.matchedWords) >= minMatchedWords
	}) {
		return nil, nil
	}
	for i, c := range candidates {
		if hintIndex := slices.IndexFunc(hints, func(hint string) bool { return slices.Contains(c.Tags(), hint) }); hintIndex >= 0 {
			candidates[i].hint, candidates[i].score = hints[hintIndex], c.score+hintBonus
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })

	var selected []Recommendation
	for _, c := range candidates[:recommendationCount] {
		if c.score >= minScoreRatio*candidates[0].score {
			selected = append(selected, c.toRecommendation(c.formatReason()))
		}
	}
	return append(selected, recommendRelated(candidates[0], candidates[len(selected):])[:recommendationCount-len(selected)]...), nil
}

func (s *Service) listCandidates(ctx context.Context) (candidates []candidate, err error) {
	for _, o := range listOfficials() {
		l, err := s.getListing(ctx, s.DB, o.ID)
		if err != nil {
			return nil, err
		}
		if missing, err := s.listMissingRequirements(ctx, l); err != nil {
			return nil, err
		} else if len(missing) == 0 && !l.Quarantined {
			candidates = append(candidates, candidate{officialAgent: o})
		}
	}
	return candidates, nil
}

// extractKeywords returns the distinct words of purpose, without stop words.
func extractKeywords(purpose string) (words []string) {
	ignored := strings.Fields(stopWords)
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, word := range strings.FieldsFunc(strings.ToLower(purpose), isSeparator) {
		if !slices.Contains(ignored, word) && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// scoreKeywords searches for each word separately, so that a reason quotes only words that matched. A topic match counts
// twice. Scores are normalized so that the best is 1.
func scoreKeywords(candidates []candidate, words []string) {
	var maxScore float64
	for _, word := range words {
		textScores := scoreTexts(word, len(candidates), func(i int) *search.Segment { return candidates[i].text })
		topicScores := scoreTexts(word, len(candidates), func(i int) *search.Segment { return candidates[i].topic })
		for _, i := range rankIndexes(textScores) {
			c := &candidates[i]
			c.matchedWords, c.isTopicMatch, c.score = append(c.matchedWords, word), c.isTopicMatch || topicScores[i] > 0, c.score+textScores[i]+topicScores[i]
			maxScore = max(maxScore, c.score)
		}
	}
	for i := range candidates {
		candidates[i].score /= cmp.Or(maxScore, 1)
	}
}

func (c candidate) formatReason() string {
	switch {
	case len(c.matchedWords) > 0:
		return "You mentioned “" + truncateText(strings.Join(c.matchedWords[:min(maxQuotedWords, len(c.matchedWords))], "”, “"), 60) + "”."
	case c.hint != "":
		return "You chose " + strings.ReplaceAll(c.hint, "-", " ") + "."
	default:
		return "Close in meaning to your purpose."
	}
}

func (c candidate) toRecommendation(reason string) Recommendation {
	return Recommendation{c.AgentName, truncateText(reason+" "+c.config.Description, maxReasonLength)}
}

// recommendRelated sorts remaining by similarity to first, and gives only that as the reason.
func recommendRelated(first candidate, remaining []candidate) (ordered []Recommendation) {
	category := first.Tags()[0]
	scores := scoreTexts(strings.Join(extractKeywords(first.getSearchText()), " "), len(remaining), func(i int) *search.Segment { return remaining[i].text })
	for i, c := range remaining {
		if scores[i]++; c.Tags()[0] == category { // above 0, so that rankIndexes omits none
			scores[i] += 100
		}
	}
	for _, i := range rankIndexes(scores) {
		reason := fmt.Sprintf("A companion to %s.", first.Title)
		if remaining[i].Tags()[0] == category {
			reason = fmt.Sprintf("In the same area as %s.", first.Title)
		}
		ordered = append(ordered, remaining[i].toRecommendation(reason))
	}
	return ordered
}
