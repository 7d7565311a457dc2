package memory

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"time"

	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/platform/db"
)

const (
	// A search waits this long for its query vector, and again for missing vectors. MaintainIndexes computes the rest.
	searchEmbeddingTimeout = time.Second
	maintenanceTimeout     = 30 * time.Second
	// embedderBackoff is how long search uses only keywords after an embedder failure.
	embedderBackoff = 30 * time.Second
	maxQueryRunes   = 1000
)

// computeDigest returns the key of a chunk's stored vector.
func (s *Store) computeDigest(b *block, chunk int) string {
	it := b.getItem(chunk)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d\x00%s", s.Embedder.Traits().ID, it.id, it.seq, b.getText(chunk)))
	return hex.EncodeToString(sum[:16])
}

func (s *Store) loadVectors(ctx context.Context, b *block) error {
	if s.Embedder == nil || len(b.itemIndexes) == 0 || s.Embedder.Traits().EnglishOnly && !b.segment.IsEnglish() {
		return nil
	}
	stored := map[string][]byte{}
	_, err := db.Collect(ctx, s.DB, func(row db.Row) (digest string, err error) {
		var vector []byte
		err = row.Scan(&digest, &vector)
		stored[digest] = vector
		return digest, err
	}, `SELECT digest, vector FROM memory_vectors WHERE anchor_id = $1 AND block = $2`, b.anchor, b.String())
	b.vectors = search.NewVectors(len(b.itemIndexes))
	for chunk := range b.itemIndexes {
		if vector := stored[s.computeDigest(b, chunk)]; vector != nil && err == nil {
			err = b.setVector(chunk, dequantizeVector(vector))
		}
	}
	return err
}

// embedMissing computes and stores vectors until timeout elapses or the embedder fails.
func (s *Store) embedMissing(ctx context.Context, blocks []*block, timeout time.Duration) error {
	if s.Embedder == nil {
		return nil
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, b := range blocks {
		for batch := range slices.Chunk(b.listUnembeddedChunks(), s.Embedder.Traits().BatchSize) {
			texts := make([]string, len(batch))
			for i, chunk := range batch {
				texts[i] = b.getText(chunk)
			}
			vectors := s.embedTexts(usage.ChargeEmbeddings(timeoutCtx, b.workspace), texts, llm.ForDocument)
			if vectors == nil {
				break // the next block may belong to a workspace that is under its budget limit
			}
			if err := s.storeVectors(ctx, b, batch, vectors); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *block) listUnembeddedChunks() (chunks []int) {
	if b.vectors == nil || b.vectors.MissingCount() == 0 {
		return nil
	}
	for chunk := range b.itemIndexes {
		if !b.vectors.Has(chunk) {
			chunks = append(chunks, chunk)
		}
	}
	return chunks
}

func (s *Store) storeVectors(ctx context.Context, b *block, chunks []int, vectors [][]float32) error {
	for i, chunk := range chunks {
		if err := b.setVector(chunk, vectors[i]); err != nil {
			return err
		}
	}
	err := s.DB.Write(ctx, func(tx *db.Tx) error {
		for i, chunk := range chunks {
			if _, err := tx.Exec(ctx, `INSERT INTO memory_vectors (anchor_id, block, digest, observation_id, session_id, vector)
				VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
				b.anchor, b.String(), s.computeDigest(b, chunk), toNullString(b.getItem(chunk).id), toNullString(b.session), quantizeVector(vectors[i])); err != nil {
				return err
			}
		}
		return nil
	})
	if db.IsForeignKeyViolation(err) { // a text was deleted concurrently
		return nil
	}
	return err
}

// embedQuery returns nil if the search is to be by keywords alone.
func (s *Store) embedQuery(ctx context.Context, text string) []float32 {
	if s.Embedder.Traits().EnglishOnly && !search.MayBeEnglish(text) {
		return nil
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, searchEmbeddingTimeout)
	defer cancel()
	if vectors := s.embedTexts(timeoutCtx, []string{fmt.Sprintf("%.*s", maxQueryRunes, text)}, llm.ForQuery); vectors != nil {
		return vectors[0]
	}
	return nil
}

// embedTexts returns nil if the embedder is not ready, fails or times out.
func (s *Store) embedTexts(ctx context.Context, texts []string, purpose llm.Purpose) [][]float32 {
	if s.Now().UnixNano() < s.embedderBackoffUntil.Load() {
		return nil
	}
	vectors, err := s.Embedder.Embed(ctx, texts, purpose)
	if err == nil {
		return vectors
	}
	if ctx.Err() == nil && embedder.IsFailure(err) {
		s.Log.WarnContext(ctx, "embedding memories; temporarily falling back to keyword search", "error", err)
		s.embedderBackoffUntil.Store(s.Now().Add(embedderBackoff).UnixNano())
	}
	return nil
}

// quantizeVector stores a vector's direction, which is all that search uses, in one byte per dimension.
func quantizeVector(vector []float32) []byte {
	largest := float64(max(slices.Max(vector), -slices.Min(vector), math.SmallestNonzeroFloat32))
	packed := make([]byte, len(vector))
	for i, x := range vector {
		packed[i] = byte(128 + math.Round(127*float64(x)/largest))
	}
	return packed
}

func dequantizeVector(packed []byte) []float32 {
	vector := make([]float32, len(packed))
	for i, n := range packed {
		vector[i] = float32(n) - 128
	}
	return vector
}
