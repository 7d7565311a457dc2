// Package hook lets a package notify, or be vetoed by, packages that it cannot import or that are constructed after it.
package hook

import (
	"context"
)

// Hook delivers events of type E to its handlers, synchronously. The zero value has none.
type Hook[E any] struct {
	handlers []func(context.Context, E) error
}

// Subscribe appends handlers. It must not run concurrently with Publish, so call it only during start-up.
func (h *Hook[E]) Subscribe(handlers ...func(context.Context, E) error) {
	h.handlers = append(h.handlers, handlers...)
}

// Publish calls the handlers in the order of subscription. It stops at the first error, and returns it.
func (h *Hook[E]) Publish(ctx context.Context, event E) error {
	for _, handle := range h.handlers {
		if err := handle(ctx, event); err != nil {
			return err
		}
	}
	return nil
}
