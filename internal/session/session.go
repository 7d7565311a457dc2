package session

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"strings"
	"time"

	"golang.org/x/text/cases"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// Store persists sessions and their events. It must not be copied.
type Store struct {
	DB         *db.DB
	LeaseOwner string // this server's lease ID
	Now        func() time.Time

	watchers watchers
}

// ErrNotFound is also returned for another principal's session.
var ErrNotFound = apperr.NotFound.New("Session not found.")

// Session is one conversation. Its agent fields are a snapshot from its creation.
type Session struct {
	ID        string `json:"sessionId"`
	AnchorID  string `json:"anchorId"`
	AgentID   string `json:"agentId"`
	AgentSlug string `json:"agentSlug" doc:"Empty if the agent was a draft."`
	AgentName string `json:"agentName"`
	Cwd       string `json:"cwd"`
	Status    string `json:"status" enum:"idle,running,waiting" doc:"It is waiting when an approval is."`
	Title     string `json:"title"`
	LastSeq   int64  `json:"lastSeq"`
	CreatedAt int64  `json:"createdAt"`
	UpdatedAt int64  `json:"updatedAt"`

	Onboarding bool `json:"onboarding,omitzero" doc:"It is an onboarding conversation, which the workspace's editors share."`
}

// Editors owns onboarding conversations. No principal has this ID, so they appear in no list, search or memory.
const Editors = "editors"

// TransferOnboardingSessions assigns a workspace's onboarding sessions to owner, so its editors lose access to them.
func TransferOnboardingSessions(ctx context.Context, tx *db.Tx, owner Owner) error {
	_, err := tx.Exec(ctx, `UPDATE sessions SET owner = $2, alias = NULL, request_id = NULL WHERE workspace_id = $1 AND owner = $3`,
		owner.WorkspaceID, owner.Principal, Editors)
	return err
}

// Owner selects the sessions of one principal in one workspace.
type Owner struct {
	WorkspaceID, Principal string
	Editor                 bool // also matches the sessions of Editors, but only by ID
}

func (o Owner) getSecondaryOwner() string {
	if o.Editor {
		return Editors
	}
	return o.Principal
}

// whereOwned matches one session by its workspace, its two possible owners and its ID.
const whereOwned = ` WHERE workspace_id = $1 AND owner IN ($2, $3) AND id = $4`

const selectSessions = `
	SELECT s.id, s.anchor_id, s.agent_id, s.agent_slug, s.agent_name, s.cwd, s.title, s.last_seq, s.created_at, s.updated_at,
	       CASE WHEN EXISTS (SELECT 1 FROM turns WHERE session_id = s.id AND state = 'open') THEN 'running'
	            WHEN (SELECT state FROM turns WHERE session_id = s.id ORDER BY input_seq DESC LIMIT 1) = 'ask' THEN 'waiting'
	            ELSE 'idle' END,
	       s.owner = '` + Editors + `'
	FROM sessions s`

func scanSession(row db.Row) (s Session, err error) {
	err = row.Scan(&s.ID, &s.AnchorID, &s.AgentID, &s.AgentSlug, &s.AgentName, &s.Cwd, &s.Title, &s.LastSeq,
		&s.CreatedAt, &s.UpdatedAt, &s.Status, &s.Onboarding)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return s, err
}

// GetSession returns one of an owner's sessions.
func (s *Store) GetSession(ctx context.Context, o Owner, id string) (Session, error) {
	return scanSession(s.DB.QueryRow(ctx, selectSessions+whereOwned, o.WorkspaceID, o.Principal, o.getSecondaryOwner(), id))
}

// Filter narrows a list of sessions. Its zero value excludes only sessions with drafts and those that a Thread started, of
// which a script can create thousands.
type Filter struct {
	AnchorID string
	Text     string // in the title or in a message, case-insensitive
	Threaded bool   // include those that a Thread started, as any search does

	// The last session of the previous page.
	BeforeUpdatedAt int64
	BeforeID        string
}

// ListSessions returns up to limit of an owner's sessions, the most recently active first.
func (s *Store) ListSessions(ctx context.Context, o Owner, f Filter, limit int) ([]Session, error) {
	if f.BeforeID == "" {
		f.BeforeUpdatedAt = math.MaxInt64
	}
	pattern := "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(normalizeSearchText(f.Text)) + "%"
	// Each condition uses only the columns of its own index.
	condition := `s.workspace_id = $1 AND $3 = '' AND EXISTS (SELECT 1 FROM anchors WHERE id = s.anchor_id AND path IS NOT NULL)`
	if f.AnchorID != "" {
		condition = `s.anchor_id = (SELECT id FROM anchors WHERE workspace_id = $1 AND id = $3)`
	}
	return db.Collect(ctx, s.DB, scanSession, selectSessions+` WHERE `+condition+` AND s.owner = $2
		AND (s.updated_at, s.id) < ($4, $5)
		AND ($6 = '%%' OR s.search LIKE $6 ESCAPE '\'
		     OR EXISTS (SELECT 1 FROM events WHERE session_id = s.id AND search LIKE $6 ESCAPE '\'))
		AND ($8 OR s.asked = '')
		ORDER BY s.updated_at DESC, s.id DESC LIMIT $7`,
		o.WorkspaceID, o.Principal, f.AnchorID, f.BeforeUpdatedAt, f.BeforeID, pattern, limit, f.Threaded || f.Text != "")
}

// Rename gives a session a title.
func (s *Store) Rename(ctx context.Context, o Owner, id, text string) error {
	_, err := s.DB.Exec(ctx, `UPDATE sessions SET title = $5, search = $6`+whereOwned,
		o.WorkspaceID, o.Principal, o.getSecondaryOwner(), id, makeTitle(text), normalizeSearchText(makeTitle(text)))
	return err
}

// Delete deletes session id, and frees its alias.
func (s *Store) Delete(ctx context.Context, o Owner, id string) error {
	_, err := s.DB.Exec(ctx, `DELETE FROM sessions`+whereOwned, o.WorkspaceID, o.Principal, o.getSecondaryOwner(), id)
	if err != nil {
		return err
	}
	s.publishChange(id)
	return s.DB.PurgeDeletedData(ctx)
}

func makeTitle(message string) string {
	const maxRunes = 80
	runes := []rune(collapseWhitespace(message[:min(len(message), 8*maxRunes)]))
	if len(runes) > maxRunes {
		return string(runes[:maxRunes-1]) + "…"
	}
	return string(runes)
}

// normalizeSearchText folds case in Go, since the two databases agree on case folding only for ASCII.
func normalizeSearchText(text string) string { return cases.Fold().String(collapseWhitespace(text)) }

func collapseWhitespace(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ToValidUTF8(text, ""), "\x00", " ")), " ")
}
