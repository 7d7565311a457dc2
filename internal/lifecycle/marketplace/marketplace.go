// Package marketplace owns the agents that are listed for every workspace, and how they are searched, tried and installed.
//
// A listing references an origin, which is a workspace's agent or an official one. A subscription is a replica installed
// from a listing, so package replica implements following, acknowledging and detaching.
package marketplace

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/agent"
	"roost/internal/chat/turn"
	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/cache"
	"roost/internal/platform/db"
	"roost/internal/platform/sandbox"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/replica"
)

// Config holds the dependencies and settings of a Service.
type Config struct {
	DB         *db.DB
	Agents     *agent.Store
	Replicas   *replica.Service
	Loader     *loader.Loader
	Validator  *turn.Validator
	Models     *llm.Providers
	Sandbox    *sandbox.Sandbox
	Embedder   embedder.Embedder // may be nil
	LeaseOwner string            // this server's lease ID
	Log        *slog.Logger
	Now        func() time.Time

	DisablePublishing bool     // ROOST_DISABLE_PUBLISHING
	CampaignAgents    []string // ROOST_CAMPAIGN_AGENTS: what every workspace's onboarding installs
}

// Service is the marketplace. It is safe for concurrent use, by several servers too.
type Service struct {
	Config
	programCache  sync.Map                          // program name to whether the sandbox has it
	searchEntries *cache.Cache[string, searchEntry] // by listing ID

	officialEmbeddings atomic.Pointer[map[string]*search.Vectors] // by listing ID; nil until computed
}

// New returns a Service, and does no I/O.
func New(c Config) *Service {
	const maxSearchBytes = 64 << 20
	return &Service{Config: c, searchEntries: cache.New(maxSearchBytes, func(_ string, entry searchEntry) int { return len(entry.segment.Bytes()) })}
}

// Code identifies an error that clients act on.
type Code string

// The codes of publishing and removing.
const (
	PublishingDisabled Code = "publishing_disabled"
	AnchorSubscribed   Code = "listing_anchor_subscribed"
	AlreadyListed      Code = "listing_already_exists"
	ReservedTitle      Code = "reserved_title"
	NotFound           Code = "listing_not_found"
)

// The codes of installing.
const (
	PathExists    Code = "path_exists"
	PullFailed    Code = "pull_failed"
	InstallFailed Code = "install_failed"
	Unavailable   Code = "listing_unavailable"
	Removed       Code = "listing_removed"
)

// codedError is an apperr with a Code.
type codedError struct {
	code Code
	error
}

func (e codedError) Unwrap() error { return e.error }

var (
	errPublishingDisabled = codedError{PublishingDisabled, apperr.Forbidden.New("Publishing is off on this server (ROOST_DISABLE_PUBLISHING).")}
	errAlreadyListed      = codedError{AlreadyListed, apperr.Conflict.New("This agent is listed already, or is in quarantine.")}
	errReservedTitle      = codedError{ReservedTitle, apperr.Conflict.New("An official agent has this title or name. Choose another.")}
	errNotOwned           = codedError{NotFound, apperr.NotFound.New("This workspace has no listing with this id.")}
	errNoListing          = codedError{Unavailable, apperr.NotFound.New("No listing has this id.")}
	errQuarantined        = codedError{Unavailable, apperr.NotFound.New("An administrator has quarantined this listing.")}
	errNoAgent            = codedError{Unavailable, apperr.NotFound.New("This listing's folder is no longer an agent.")}
	errSuspended          = codedError{Unavailable, apperr.NotFound.New("This listing is suspended, because its folder was removed or replaced.")}
	errRemoved            = codedError{Removed, apperr.NotFound.New("This listing has been removed from the catalog.")}
)

// GetErrorCode returns the code of one of the service's errors, or "" if it has none.
func GetErrorCode(err error) Code {
	if e, ok := errors.AsType[codedError](err); ok {
		return e.code
	}
	switch code := replica.GetErrorCode(err); code {
	case replica.OriginBroken, replica.OriginDeleted:
		return Unavailable
	case replica.IsReplica:
		return AnchorSubscribed
	case replica.PathExists, replica.AgentLimit, replica.PullFailed, replica.InstallFailed:
		return Code(code)
	default:
		return ""
	}
}
