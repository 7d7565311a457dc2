package layout

import (
	"cmp"
	"slices"
	"sort"
)

const (
	ruleTolerance    = 2   // points within which rules coincide or touch
	maxRuleThickness = 4   // points
	maxRulesPerQuery = 256 // bounds the cost of a lookup in a dense drawing
)

// ruleSegment is a line at position on one axis, which runs from start to end on the other.
type ruleSegment struct{ position, start, end float32 }

// ruleSet is the rules of one direction, sorted by position and then by start. Collinear rules that touch are merged.
type ruleSet []ruleSegment

func indexRules(rules []Box) (horizontal, vertical ruleSet) {
	for _, r := range rules {
		switch width, height := r.Right-r.Left, r.Bottom-r.Top; {
		case !hasValidCoordinates(r):
		case width > height && height <= maxRuleThickness:
			horizontal = append(horizontal, ruleSegment{(r.Top + r.Bottom) / 2, r.Left, r.Right})
		case height > width && width <= maxRuleThickness:
			vertical = append(vertical, ruleSegment{(r.Left + r.Right) / 2, r.Top, r.Bottom})
		}
	}
	return horizontal.mergeCollinear(), vertical.mergeCollinear()
}

func (s ruleSet) mergeCollinear() ruleSet {
	slices.SortFunc(s, func(a, b ruleSegment) int { return cmp.Compare(a.position, b.position) })
	for i := 1; i < len(s); i++ {
		if s[i].position-s[i-1].position <= ruleTolerance {
			s[i].position = s[i-1].position
		}
	}
	slices.SortFunc(s, func(a, b ruleSegment) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.start, b.start))
	})
	merged := s[:0]
	for _, r := range s {
		if last := len(merged) - 1; last >= 0 && merged[last].position == r.position && r.start <= merged[last].end+ruleTolerance {
			merged[last].end = max(merged[last].end, r.end)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// findRange returns the index range of the rules whose position is between low and high.
func (s ruleSet) findRange(low, high float32) (start, end int) {
	start = sort.Search(len(s), func(i int) bool { return s[i].position >= low })
	return start, start + sort.Search(len(s)-start, func(i int) bool { return s[start+i].position > high })
}

// findCrossing returns a rule whose position is between low and high, and which passes through the coordinate at.
func (s ruleSet) findCrossing(low, high, at float32) (ruleSegment, bool) {
	start, end := s.findRange(low, high)
	for _, r := range s[start:min(end, start+maxRulesPerQuery)] {
		if r.start <= at && at <= r.end {
			return r, true
		}
	}
	return ruleSegment{}, false
}

func (s ruleSet) hasCrossing(low, high, at float32) bool {
	_, found := s.findCrossing(low, high, at)
	return found
}

// measureCoverage returns the fraction of extent that the rules between low and high cover, at their best position.
func (s ruleSet) measureCoverage(low, high float32, extent Extent) float32 {
	var best, length float32
	start, end := s.findRange(low, high)
	for i := start; i < min(end, start+maxRulesPerQuery); i++ {
		if i > start && s[i].position != s[i-1].position {
			length = 0
		}
		length += max(0, min(s[i].end, extent.Right)-max(s[i].start, extent.Left))
		best = max(best, length)
	}
	return best / max(extent.getWidth(), 1)
}
