package loop

import (
	"context"
	"sync"

	"roost/internal/llm"
)

// auxiliaryUsage is the usage of the model calls that a turn's planner and tools make.
type auxiliaryUsage struct {
	mu    sync.Mutex
	total llm.Usage
}

// CountUsage returns model, wrapped so that its calls are included in the turn's usage.
func (c Conversation) CountUsage(model llm.Model) llm.Model { return countedModel{model, c.loop} }

type countedModel struct {
	model llm.Model
	loop  *loop
}

func (m countedModel) Generate(ctx context.Context, request llm.Request, onDelta func(llm.Delta)) (reply llm.Reply, err error) {
	err = CatchPanic(func() (err error) { // the caller may be a goroutine of its own
		reply, err = m.model.Generate(ctx, request, onDelta)
		return err
	})
	usage := &m.loop.auxiliaryUsage
	usage.mu.Lock()
	defer usage.mu.Unlock()
	usage.total.Add(reply.Usage)
	return reply, err
}
