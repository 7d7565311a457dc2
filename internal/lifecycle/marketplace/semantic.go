package marketplace

import (
	"context"
	"slices"
	"time"

	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
)

const (
	embeddingTimeout = 5 * time.Second

	// semanticMargin is how far above the mean cosine similarity a semantic match must be. Models differ much more in their
	// mean than in this spread.
	semanticMargin = 0.15
)

// scoreSemantic adds up to 1 to the score of each candidate that matches purpose semantically or by keyword. It is a no-op
// without a ready embedder.
func (s *Service) scoreSemantic(ctx context.Context, candidates []candidate, purpose string) {
	if s.Embedder == nil || s.Embedder.Traits().EnglishOnly && !search.MayBeEnglish(purpose) {
		return
	}
	hits, err := s.searchNearest(ctx, candidates, purpose)
	if embedder.IsFailure(err) && ctx.Err() == nil {
		s.Log.WarnContext(ctx, "embedding a purpose; recommending by keyword", "error", err)
	}
	var mean float64
	for _, hit := range hits {
		mean += hit.Score / float64(len(hits))
	}
	for _, hit := range hits {
		c, margin := &candidates[hit.Segment], max(hit.Score-mean, 0)
		if c.isSemanticMatch = margin >= semanticMargin; c.isSemanticMatch || len(c.matchedWords) > 0 {
			c.score += margin / max(hits[0].Score-mean, semanticMargin)
		}
	}
}

func (s *Service) searchNearest(ctx context.Context, candidates []candidate, purpose string) ([]search.Hit, error) {
	ctx, cancel := context.WithTimeout(ctx, embeddingTimeout)
	defer cancel()
	vectors, err := s.getOfficialVectors(ctx)
	if err != nil {
		return nil, err
	}
	query, err := s.Embedder.Embed(ctx, []string{purpose}, llm.ForQuery)
	if err != nil {
		return nil, err
	}
	similarity := search.NewSimilarity(query[0])
	for i, c := range candidates {
		similarity.Add(i, vectors[c.ID])
	}
	return similarity.GetTopHits(len(candidates)), nil
}

func (s *Service) getOfficialVectors(ctx context.Context) (map[string]*search.Vectors, error) {
	if cached := s.officialEmbeddings.Load(); cached != nil {
		return *cached, nil
	}
	vectorsByID := map[string]*search.Vectors{}
	for batch := range slices.Chunk(listOfficials(), s.Embedder.Traits().BatchSize) {
		var texts []string
		for _, o := range batch {
			texts = append(texts, o.getSearchText())
		}
		vectors, err := s.Embedder.Embed(ctx, texts, llm.ForDocument)
		if err != nil {
			return nil, err
		}
		for i, o := range batch {
			vectorsByID[o.ID] = search.NewVectors(1)
			if err := vectorsByID[o.ID].Set(0, vectors[i]); err != nil {
				return nil, err
			}
		}
	}
	s.officialEmbeddings.Store(&vectorsByID)
	return vectorsByID, nil
}
