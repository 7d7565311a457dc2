package remote

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"roost/internal/platform/apperr"
)

const (
	listCacheTTL    = time.Minute // lets a local server change its models without a Roost restart
	listTimeout     = 15 * time.Second
	maxListedModels = 2000
)

// A Lister passes each chat model to add, page after page, until add returns false. contextSize is 0 if it is not listed.
type Lister func(ctx context.Context, add func(name string, contextSize int) bool) error

// Listing holds a provider's chat models. It is shared, so it must not be modified.
type Listing struct {
	Names        []string
	ContextSizes map[string]int
}

// Collect returns the first maxListedModels models.
func (list Lister) Collect(ctx context.Context) (Listing, error) {
	listing := Listing{Names: []string{}, ContextSizes: map[string]int{}}
	err := list(ctx, func(name string, contextSize int) bool {
		listing.Names, listing.ContextSizes[name] = append(listing.Names, name), max(contextSize, 0)
		return len(listing.Names) < maxListedModels
	})
	return listing, err
}

// GetContextSize returns the listed context size of model, or 0. A server with one model may serve it under any name, as
// llama.cpp does.
func (l Listing) GetContextSize(model string) int {
	if len(l.Names) == 1 {
		model = l.Names[0]
	}
	return l.ContextSizes[model]
}

// CacheModelList returns a function that lists the models at e. It serializes requests and caches for listCacheTTL.
func (e Endpoint) CacheModelList(list Lister) func(context.Context) ([]string, error) {
	var (
		lock        = semaphore.NewWeighted(1)
		cachedNames []string
		cachedAt    time.Time
	)
	getNames := func(ctx context.Context) ([]string, error) {
		if err := lock.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer lock.Release(1)
		if time.Since(cachedAt) < listCacheTTL {
			return cachedNames, nil
		}
		listing, err := list.Collect(ctx)
		if err != nil {
			return nil, e.WrapError(ctx, err)
		}
		if len(listing.Names) > 0 { // an empty list is not cached, since a model is likely to be loaded soon
			cachedNames, cachedAt = listing.Names, time.Now()
		}
		return listing.Names, nil
	}
	return func(ctx context.Context) ([]string, error) {
		timeoutCtx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		modelNames, err := getNames(timeoutCtx)
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return nil, apperr.Upstream.New("The provider %q did not list its models within %s.", e.Provider, listTimeout)
		}
		return modelNames, err
	}
}
