package agents

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
)

// Clients validate these responses against closed schemas, so no field can be added.

type registeredAgent struct {
	_              struct{}    `json:"-" additionalProperties:"false"`
	ID             string      `json:"id"`
	WorkspaceID    string      `json:"workspaceId"`
	AnchorID       string      `json:"anchorId"`
	AnchorPath     string      `json:"anchorPath" minLength:"1"`
	AnchorState    agent.State `json:"anchorState" enum:"active,broken,orphaned" doc:"It is broken while its folder is missing."`
	Slug           string      `json:"slug"`
	Name           agentName   `json:"name,omitempty" doc:"Without one, show the folder's name."`
	Icon           string      `json:"icon,omitempty" doc:"A path in the agent's folder."`
	ShareID        string      `json:"sourceShareId,omitempty" doc:"The share that created this replica."`
	SourceID       string      `json:"sourceAgentId,omitempty" doc:"The agent that a replica follows."`
	SubscriptionID string      `json:"listingSubscriptionId,omitempty" doc:"The subscription that created this replica."`
	DisabledAt     int64       `json:"disabledAt,omitzero"`
	OnboardedAt    int64       `json:"onboardedAt,omitzero"`
	CreatedAt      int64       `json:"createdAt"`
	UpdatedAt      int64       `json:"updatedAt"`
}

func newRegisteredAgent(store *agent.Store, a agent.Agent) registeredAgent {
	return registeredAgent{
		ID: a.ID, WorkspaceID: a.Workspace.ID, Slug: a.Slug, Name: agentName(a.ShortName()), Icon: a.Icon,
		AnchorID: a.Anchor.ID, AnchorPath: a.Anchor.Path, AnchorState: store.GetState(a.Workspace, a.Anchor),
		ShareID: a.Anchor.Source.Share, SourceID: a.Anchor.Source.AgentID, SubscriptionID: a.Anchor.Source.Subscription,
		DisabledAt: a.DisabledAt, OnboardedAt: a.OnboardedAt, CreatedAt: a.CreatedAt, UpdatedAt: a.UpdatedAt,
	}
}

type agentList struct {
	_      struct{}          `json:"-" additionalProperties:"false"`
	Agents []registeredAgent `json:"agents"`
}

type agentReply struct {
	_     struct{}        `json:"-" additionalProperties:"false"`
	Agent registeredAgent `json:"agent"`
}

// Reply is the response of an operation that updates one agent.
type Reply = httpx.Reply[agentReply]

// NewReply returns the response for agent a, or err if it is not nil.
func NewReply(store *agent.Store, a agent.Agent, err error) (*Reply, error) {
	if err != nil {
		return nil, err
	}
	return &Reply{Body: agentReply{Agent: newRegisteredAgent(store, a)}}, nil
}

type registeredReply struct {
	_     struct{}        `json:"-" additionalProperties:"false"`
	Agent registeredAgent `json:"agent"`
	Apps  []reconciledApp `json:"apps"`
}

type defaultAgentName struct {
	_    struct{}  `json:"-" additionalProperties:"false"`
	Name agentName `json:"name"`
}

type removed struct {
	_  struct{} `json:"-" additionalProperties:"false"`
	OK bool     `json:"ok" enum:"true"`
}

// Name is an agent's name, exported for other API packages.
type Name = agentName

// Removed is the response to a deletion, exported for other API packages.
type Removed = removed

type agentName string

func (agentName) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeString, MinLength: new(1), MaxLength: new(agent.MaxNameLength),
		Pattern: "^[^" + agent.ForbiddenInName + "]*$", PatternDescription: "free of [, ], <, >, ` and control characters",
	}
}

// AgentDisplay is exported because huma leaves an unexported embedded struct out of a schema.
type AgentDisplay struct {
	Name notNull[agentName] `json:"name,omitzero" doc:"Omit it to keep the stored name, which cannot be cleared."`
	Icon notNull[string]    `json:"icon,omitzero" doc:"A path in the agent's folder. Omitted keeps it; empty removes it."`
}

func (display AgentDisplay) toDisplay() agent.Display {
	return agent.Display{Name: (*string)(display.Name.value), Icon: display.Icon.value}
}

// notNull is a field that may be omitted but not null. huma treats both alike, so a client that sent null to clear a field
// would be silently ignored.
type notNull[T any] struct{ value *T }

func (notNull[T]) Schema(r huma.Registry) *huma.Schema {
	return huma.SchemaFromType(r, reflect.TypeFor[T]())
}

func (n *notNull[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == 'n' {
		return apperr.Invalid.New("Field '%s' must not be null. Omit it to keep what is stored.", dec.StackPointer().LastToken())
	}
	return json.UnmarshalDecode(dec, &n.value)
}
