package audit

import (
	"context"
	"net/netip"
	"strconv"
	"time"

	"roost/internal/platform/logging"
)

// Kind is the type of an Actor.
type Kind string

// The kinds of actor.
const (
	User      Kind = "person"
	Key       Kind = "key"
	App       Kind = "app"
	Anonymous Kind = "anonymous" // a request with no credential
	Server    Kind = "server"    // no request at all
)

// Actor is the principal that made a change.
type Actor struct {
	Kind     Kind
	ID, Name string // of the user, the key or the app
	Email    string // the user's, or that of the key's or app's creator
}

// NewUserActor returns the Actor for a user.
func NewUserActor(id int64, name, email string) Actor {
	return Actor{User, strconv.FormatInt(id, 10), name, email}
}

// Origin is the source of a change. It is carried in the context, so the domain code records it for every API handler.
type Origin struct {
	Actor   Actor
	Address netip.Addr
	Now     func() time.Time // nil is time.Now

	isInTurn bool
}

type originKey struct{}

// WithOrigin returns a context whose changes are recorded as coming from o.
func WithOrigin(ctx context.Context, o Origin) context.Context {
	return context.WithValue(ctx, originKey{}, o)
}

func getOrigin(ctx context.Context) Origin {
	if o, ok := ctx.Value(originKey{}).(Origin); ok {
		return o
	}
	return Origin{Actor: Actor{Kind: Server}}
}

// WithAuthenticatedActor sets the actor of an anonymous request that has since authenticated. Any other ctx is returned
// unchanged.
func WithAuthenticatedActor(ctx context.Context, a Actor) context.Context {
	o := getOrigin(ctx)
	if o.Actor.Kind != Anonymous {
		return ctx
	}
	o.Actor = a
	return WithOrigin(ctx, o)
}

// WithTurnOrigin copies only the origin and request id of request to turn, which outlives it. Changes by the turn's tools
// are attributed to the sender, via an agent.
func WithTurnOrigin(turn, request context.Context) context.Context {
	o := getOrigin(request)
	o.isInTurn = true
	return WithOrigin(logging.WithRequestID(turn, logging.GetRequestID(request)), o)
}
