package marketplace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/workspace/replica"
)

// Entry is a listing as the catalog shows it.
type Entry struct {
	Listing
	Installs            int
	MissingRequirements []string // one message for each reason why this server cannot run it
}

// Page selects a range of a list.
type Page struct{ Offset, Limit int }

// Query filters the catalog.
type Query struct {
	Text, Tag string
	Withdrawn bool // select the removed, quarantined, suspended and unregistered listings instead of the available ones
}

// Search returns the listings that match q, sorted by relevance and then by install count.
func (s *Service) Search(ctx context.Context, q Query, page Page) ([]Entry, error) {
	var listings []Listing
	for _, o := range listOfficials() {
		l, err := s.getListing(ctx, s.DB, o.ID)
		if err != nil {
			return nil, err
		}
		listings = append(listings, l)
	}
	published, err := db.Collect(ctx, s.DB, s.scanListing, selectListings+` ORDER BY l.created_at, l.id`)
	if err != nil {
		return nil, err
	}
	listings = slices.DeleteFunc(append(listings, published...), func(l Listing) bool {
		return (l.checkInstallable() != nil) != q.Withdrawn
	})
	installs, err := s.Replicas.CountInstalls(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(listings, func(a, b Listing) int { return cmp.Compare(installs[b.ID], installs[a.ID]) })
	return s.buildEntries(ctx, s.filterAndRank(ctx, q, listings), installs, page)
}

// A searchEntry is the indexed form of a listing. It is immutable.
type searchEntry struct {
	revision int64
	tags     []string
	segment  *search.Segment
}

// getSearchEntry reads and indexes l once for each revision of its directory.
func (s *Service) getSearchEntry(ctx context.Context, l Listing) searchEntry {
	if cached, ok := s.searchEntries.GetIfPresent(l.ID); ok && cached.revision == l.revision {
		return cached
	}
	s.readConfig(ctx, &l)
	entry := searchEntry{l.revision, l.Tags(), indexText(l.getSearchText())}
	if !l.isBroken { // a broken listing can recover without a new revision
		s.searchEntries.Set(l.ID, entry)
	}
	return entry
}

func (s *Service) filterAndRank(ctx context.Context, q Query, listings []Listing) []Listing {
	text := strings.ToLower(strings.TrimSpace(q.Text))
	if text == "" && q.Tag == "" {
		return listings
	}
	var (
		tagged   []Listing
		segments []*search.Segment
	)
	for _, l := range listings {
		entry := s.getSearchEntry(ctx, l)
		if q.Tag == "" || slices.ContainsFunc(entry.tags, func(tag string) bool { return strings.EqualFold(tag, q.Tag) }) {
			tagged, segments = append(tagged, l), append(segments, entry.segment)
		}
	}
	if text == "" {
		return tagged
	}
	scores := scoreTexts(text, len(tagged), func(i int) *search.Segment { return segments[i] })
	for i, l := range tagged {
		if strings.Contains(strings.ToLower(l.Title), text) { // also matches a partially typed word
			scores[i] += titleBonus
		}
	}
	var found []Listing
	for _, i := range rankIndexes(scores) {
		found = append(found, tagged[i])
	}
	return found
}

// titleBonus is approximately the BM25 score of three rare words.
const titleBonus = 10

func (l Listing) getSearchText() string {
	return strings.Join([]string{l.Title, strings.Join(l.Tags(), ", "), l.Summary, l.config.Description}, "\n")
}

// readConfig loads the configuration of published listing l from its directory. If that fails, or the directory has been
// replaced, l is broken and its configuration is empty.
func (s *Service) readConfig(ctx context.Context, l *Listing) {
	if l.Official || l.isBroken {
		return
	}
	text, err := definition.ReadText(l.directory, definition.ConfigFile)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = fs.Stat(l.directory, ".")
	} else if err == nil && text != "" {
		l.config, err = definition.ParseConfig([]byte(text))
	}
	verifyErr := s.Agents.VerifyDirectory(ctx, l.Publisher, string(l.origin), agent.ContentUnknown)
	if verifyErr == nil {
		verifyErr = s.checkNotSuspended(ctx, l.ID)
	}
	l.Suspended = errors.Is(verifyErr, errSuspended)
	if l.isBroken = err != nil || verifyErr != nil; l.isBroken {
		l.config = definition.Config{}
	}
}

// ListPublished returns the listings that ws has not removed, oldest first. If removed is set, it instead returns the
// removed listings that still have subscribers.
func (s *Service) ListPublished(ctx context.Context, ws account.Workspace, removed bool, page Page) ([]Entry, error) {
	listings, err := db.Collect(ctx, s.DB, s.scanListing, selectListings+` WHERE l.workspace_id = $1 AND l.removed = $2 AND (NOT l.removed
		OR EXISTS (SELECT 1 FROM replicas r WHERE r.origin = l.origin AND r.listing_id = l.id AND r.phase = 'following'))
		ORDER BY l.created_at, l.id`, ws.ID, removed)
	if err != nil {
		return nil, err
	}
	installs, err := s.Replicas.CountInstalls(ctx)
	if err != nil {
		return nil, err
	}
	return s.buildEntries(ctx, listings, installs, page)
}

func (s *Service) buildEntries(ctx context.Context, listings []Listing, installs map[string]int, selection Page) (pageEntries []Entry, err error) {
	listings = listings[min(max(selection.Offset, 0), len(listings)):]
	for _, l := range listings[:min(selection.Limit, len(listings))] {
		e, err := s.buildEntry(ctx, l, installs[l.ID])
		if err != nil {
			return nil, err
		}
		pageEntries = append(pageEntries, e)
	}
	return pageEntries, nil
}

func (s *Service) buildEntry(ctx context.Context, l Listing, installs int) (Entry, error) {
	s.readConfig(ctx, &l)
	missing, err := s.listMissingRequirements(ctx, l)
	if !l.Official && IsReservedName(l.AgentName) { // it was renamed after it was listed
		l.AgentName, missing = l.Title, append(missing, "Its agent has taken an official agent's name.")
	}
	return Entry{l, installs, missing}, err
}

// GetVisible returns listing id if it is available or user is an administrator.
func (s *Service) GetVisible(ctx context.Context, user account.User, id string) (Listing, error) {
	if user.Admin {
		return s.getListing(ctx, s.DB, id)
	}
	return s.getInstallable(ctx, s.DB, id)
}

// Inspect returns the entry of l, and a preview of its install. If the origin is unusable, the preview is empty and the
// entry has the reason.
func (s *Service) Inspect(ctx context.Context, l Listing) (Entry, replica.Preview, error) {
	preview, previewErr := replica.Preview{}, error(errNoAgent)
	if l.isAgent() {
		preview, previewErr = s.Replicas.GetPreview(ctx, l.origin)
	}
	if err := s.checkNotSuspended(ctx, l.ID); err != nil {
		preview, previewErr = replica.Preview{}, err
	}
	if previewErr != nil && GetErrorCode(previewErr) == "" {
		return Entry{}, preview, previewErr
	}
	installs, err := s.Replicas.CountInstalls(ctx)
	if err != nil {
		return Entry{}, preview, err
	}
	e, err := s.buildEntry(ctx, l, installs[l.ID])
	if previewErr != nil && !e.Suspended {
		e.MissingRequirements = append(e.MissingRequirements, previewErr.Error())
	}
	return e, preview, err
}

// Open opens the file name in the newest revision of l. No other file of the publisher is reachable.
func (s *Service) Open(ctx context.Context, l Listing, name string) (_ fs.File, err error) {
	if !l.isAgent() {
		return nil, errNoAgent
	}
	directory := l.directory
	if !l.Official {
		directory, err = s.Replicas.GetRecordedFS(ctx, l.origin)
		if err := cmp.Or(s.checkNotSuspended(ctx, l.ID), err); err != nil {
			return nil, err
		}
	}
	if info, err := fs.Stat(directory, name); err != nil || !info.Mode().IsRegular() {
		return nil, apperr.NotFound.New("This listing has no file %q.", name)
	}
	return directory.Open(name)
}
