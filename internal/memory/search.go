package memory

import (
	"context"
	"errors"
	"slices"

	"roost/internal/knowledge/search"
	"roost/internal/llm/usage"
)

// Query holds the parameters of a search.
type Query struct {
	Text     string
	Limit    int
	From, To int64 // Unix milliseconds; To is exclusive, and zero is unbounded
	Messages bool  // also search the owner's own sessions with the agent
}

func (q Query) isInDateRange(it item) bool {
	return (q.From == 0 || it.createdAt >= q.From) && (q.To == 0 || it.createdAt < q.To)
}

// Hit is an observation, or the best passage of a message, which has a Speaker and no ID.
type Hit struct {
	Observation
	Speaker string // "user" or "assistant"
}

// FindRelevant returns the observations that best match a text.
func (s *Store) FindRelevant(ctx context.Context, scope Scope, text string, limit int) ([]Observation, error) {
	hits, err := s.Search(ctx, scope, Query{Text: text, Limit: limit})
	found := make([]Observation, len(hits))
	for i, hit := range hits {
		found[i] = hit.Observation
	}
	return found, err
}

// Search returns the best matches first, by keywords and, where there are vectors, by cosine similarity.
func (s *Store) Search(ctx context.Context, scope Scope, q Query) ([]Hit, error) {
	if scope.IsOff() || !search.HasWords(q.Text) {
		return nil, nil
	}
	hits, stale, err := s.searchBlocks(ctx, scope, q)
	if stale { // another server deleted a session, and its observations with it
		s.EvictLocal(scope.Anchor)
		hits, _, err = s.searchBlocks(ctx, scope, q)
	}
	return hits, err
}

// searchBlocks rereads each matching observation from the database, which is authoritative for what may be recalled.
func (s *Store) searchBlocks(ctx context.Context, scope Scope, q Query) (hits []Hit, stale bool, err error) {
	blocks, err := s.getCurrentBlocks(ctx, scope, q.Messages)
	if err != nil {
		return nil, false, err
	}
	ranked, err := s.rankItems(ctx, blocks, q)
	if err != nil {
		return nil, false, err
	}
	for _, found := range ranked[:min(len(ranked), max(q.Limit, 0))] {
		b := blocks[found.Segment]
		it := b.getItem(found.Chunk)
		o := Observation{Content: b.getText(found.Chunk), CreatedAt: it.createdAt, SessionID: b.session, Seqs: []int64{it.seq}}
		if it.id != "" {
			if o, err = findObservation(ctx, s.DB, scope, it.id); errors.Is(err, ErrNotFound) {
				stale = true
				continue
			} else if err != nil {
				return nil, false, err
			}
		}
		hits = append(hits, Hit{o, it.speaker})
	}
	return hits, stale, nil
}

// rankItems returns one chunk of each item that matches, the best first.
func (s *Store) rankItems(ctx context.Context, blocks []*block, q Query) ([]search.Hit, error) {
	var similarity *search.Similarity
	if slices.ContainsFunc(blocks, func(b *block) bool { return b.vectors != nil }) {
		if vector := s.embedQuery(usage.ChargeEmbeddings(ctx, blocks[0].workspace), q.Text); vector != nil {
			if err := s.embedMissing(ctx, blocks, searchEmbeddingTimeout); err != nil {
				return nil, err
			}
			similarity = search.NewSimilarity(centerQuery(vector, blocks))
		}
	}
	ranking, depth := search.NewRanking(q.Text), max(q.Limit, search.MinCandidates)
	for id, b := range blocks {
		outOfRangeCount := b.countOutOfRange(q)
		if outOfRangeCount == len(b.itemIndexes) {
			continue
		}
		depth += outOfRangeCount // so that out-of-range chunks cannot displace those in range
		if ranking.Add(id, b.segment); similarity != nil && b.vectors != nil {
			similarity.Add(id, b.vectors)
		}
	}
	hits := ranking.GetTopHits(depth)
	if similarity != nil {
		hits = search.Fuse(ranking, hits, similarity, depth)
	}
	return slices.DeleteFunc(rankWithContext(blocks, hits), func(h search.Hit) bool {
		return !q.isInDateRange(blocks[h.Segment].getItem(h.Chunk))
	}), nil
}

func (b *block) countOutOfRange(q Query) (n int) {
	if q.From == 0 && q.To == 0 {
		return 0
	}
	for chunk := range b.itemIndexes {
		if !q.isInDateRange(b.getItem(chunk)) {
			n++
		}
	}
	return n
}
