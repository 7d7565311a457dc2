package remote

import (
	"encoding/json/v2"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/cache"
	"roost/internal/platform/jsonopt"
)

const (
	maxQuirkCacheBytes = 256 << 10
	quirkEntryBytes    = 128              // approximate, without the key
	quirkTTL           = 15 * time.Minute // a server may be restarted with other flags
)

// QuirkCache stores the quirks of one provider's models. It is safe for concurrent use: an update that is lost to a
// concurrent one is learned again. A nil cache stores nothing.
type QuirkCache struct {
	entries *cache.Cache[quirkKey, quirkEntry]
}

// quirkKey has a request's parameters, because a model may reject only certain values or combinations, and one agent's
// must not change another's requests. The key with no parameters holds omitsThinkTag.
type quirkKey struct{ model, parameters string }

func newQuirkKey(model string, options llm.Options, format *llm.ResponseFormat) quirkKey {
	options.MaxTokens = nil                                                                                // varies with the size of the prompt
	parameters, _ := json.Marshal([]any{options, format != nil && len(format.Schema) > 0}, jsonopt.Stable) // options are validated
	return quirkKey{model, string(parameters)}
}

type quirkEntry struct {
	quirks    quirkSet
	expiresAt time.Time // of quirks

	omitsThinkTag bool // does not expire, since every complete reply confirms or clears it
}

// NewQuirkCache returns an empty cache.
func NewQuirkCache() *QuirkCache {
	return &QuirkCache{cache.New(maxQuirkCacheBytes, func(key quirkKey, _ quirkEntry) int {
		return quirkEntryBytes + len(key.model) + len(key.parameters)
	})}
}

func (c *QuirkCache) loadEntry(key quirkKey) (entry quirkEntry) {
	if c != nil {
		entry, _ = c.entries.GetIfPresent(key)
	}
	if entry.quirks != 0 && time.Now().After(entry.expiresAt) {
		entry.quirks = 0
	}
	return entry
}

// updateEntry records the quirks with which a request succeeded, if they differ from the loaded entry.
func (c *QuirkCache) updateEntry(key quirkKey, entry quirkEntry, quirks quirkSet, omitsThinkTag bool) {
	if c == nil || quirks == entry.quirks && omitsThinkTag == entry.omitsThinkTag {
		return
	}
	if entry.quirks == 0 {
		entry.expiresAt = time.Now().Add(quirkTTL)
	}
	entry.quirks, entry.omitsThinkTag = quirks, omitsThinkTag
	c.entries.Set(key, entry)
}
