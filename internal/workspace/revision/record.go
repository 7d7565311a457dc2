package revision

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"time"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

const (
	// Recording more new content than this is slow work, which a turn does not wait for.
	maxInlineFiles = 100
	maxInlineBytes = 8 << 20
	// clockResolution is the coarsest supported file system timestamp granularity.
	clockResolution = 10 * time.Millisecond
	maxAttempts     = 4
)

var (
	// errConcurrentChange means that the directory, or its history on another server, changed during an attempt.
	errConcurrentChange = apperr.Conflict.New("The folder is still changing. Try again in a moment.")
	errRestoring        = apperr.Conflict.New("A rollback of this folder is under way. Try again in a moment.")
)

// historyState is a row of histories, or zero for a directory that has never been scanned.
type historyState struct {
	version, head                      int64
	etag                               string
	fingerprint, definitionFingerprint int64
	layoutFingerprint                  int64
	diagnostic                         string
	restoringNumber                    int64
	leaseOwner                         string
}

func (h *History) loadState(ctx context.Context, a agent.Agent) (s historyState, err error) {
	err = h.DB.QueryRow(ctx, `
		SELECT version, head, etag, fingerprint, behaviour, declared, problem, restoring, COALESCE(holder, '')
		FROM histories WHERE anchor_id = $1`, a.Anchor.ID).
		Scan(&s.version, &s.head, &s.etag, &s.fingerprint, &s.definitionFingerprint, &s.layoutFingerprint, &s.diagnostic, &s.restoringNumber, &s.leaseOwner)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return s, err
}

// saveState writes s and runs extraWrites in one transaction, unless the history has changed since s was loaded.
func (h *History) saveState(ctx context.Context, a agent.Agent, s historyState, extraWrites func(*db.Tx) error) (historyState, error) {
	err := h.DB.Write(ctx, func(tx *db.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO histories (anchor_id) VALUES ($1) ON CONFLICT DO NOTHING`, a.Anchor.ID); err != nil {
			return err
		}
		rowCount, err := tx.Exec(ctx, `
			UPDATE histories SET version = version + 1, head = $3, etag = $4, fingerprint = $5, behaviour = $6,
				problem = $7, restoring = $8, holder = NULLIF($9, ''), declared = $10
			WHERE anchor_id = $1 AND version = $2`,
			a.Anchor.ID, s.version, s.head, s.etag, s.fingerprint, s.definitionFingerprint, s.diagnostic, s.restoringNumber, s.leaseOwner, s.layoutFingerprint)
		switch {
		case err == nil && rowCount == 0:
			return errConcurrentChange
		case err != nil || extraWrites == nil:
			return err
		}
		return extraWrites(tx)
	})
	if err == nil {
		s.version++
	}
	return s, err
}

// recordIfChanged records the directory of a if it has changed.
func (h *History) recordIfChanged(ctx context.Context, a agent.Agent, mode waitMode) (historyState, error) {
	l, err := h.lockAnchor(ctx, a.Anchor.ID, mode)
	if err != nil {
		return historyState{}, err
	}
	defer l.Unlock()
	return h.recordLocked(ctx, a, l)
}

// recordLocked is recordIfChanged for a caller that holds l. It also completes an interrupted rollback.
func (h *History) recordLocked(ctx context.Context, a agent.Agent, l *anchorLock) (historyState, error) {
	s, err := h.loadState(ctx, a)
	switch {
	case err != nil:
		return s, err
	case s.restoringNumber != 0:
		return h.withDriveLock(ctx, a, l, func() (historyState, error) { return h.runRollback(ctx, a, l, s) })
	}
	s, err = h.recordWithRetry(ctx, a, l, s, 0)
	if db.IsForeignKeyViolation(err) { // the anchor was deleted concurrently
		err = errDirectoryMissing
	}
	return s, err
}

// recordWithRetry makes the directory's current state its newest revision. restored is the target of a rollback, or zero.
func (h *History) recordWithRetry(ctx context.Context, a agent.Agent, l *anchorLock, s historyState, restored int64) (historyState, error) {
	for attempt := 1; ; attempt++ {
		next, err := h.recordOnce(ctx, a, l, s, restored)
		if !errors.Is(err, errConcurrentChange) || attempt == maxAttempts {
			return next, err
		}
		if next, err = h.loadState(ctx, a); err != nil {
			return s, err
		} else if next.restoringNumber != s.restoringNumber || next.leaseOwner != s.leaseOwner {
			return s, errRestoring
		}
		s = next
	}
}

func (h *History) recordOnce(ctx context.Context, a agent.Agent, l *anchorLock, s historyState, restored int64) (historyState, error) {
	if s.head == 0 { // even listing a large new directory is slow
		if sample, _ := h.scanDirectory(a, layout{}, maxInlineFiles); len(sample.entries) > maxInlineFiles {
			if err := l.beginSlowWork(); err != nil {
				return s, err
			}
		}
	}
	next := s
	// Computed before the walk, so that an edit during it triggers another scan.
	next.definitionFingerprint = computeDefinitionFingerprint(h.Agents.GetDirectory(a))
	scanned, dirLayout, err := h.scanWithLayout(ctx, a)
	if err != nil {
		return s, err
	}
	if next.fingerprint, next.layoutFingerprint = scanned.computeFingerprint(), dirLayout.computeFingerprint(); next == s {
		return s, nil
	}
	if next.diagnostic = scanned.diagnostic; next.diagnostic != "" {
		return h.saveState(ctx, a, next, nil)
	}
	previous, err := h.readManifest(ctx, a.Workspace.ID, s.etag)
	if err != nil {
		return s, err
	}
	m, fingerprints, err := h.storeFiles(ctx, a, l, previous, scanned)
	if apperr.KindOf(err) == apperr.Conflict && !errors.Is(err, errConcurrentChange) { // a file cannot be read
		next.diagnostic = err.Error()
		return h.saveState(ctx, a, next, nil)
	} else if err != nil {
		return s, err
	}
	// The shares of a replaced directory are suspended before its files can become the newest revision.
	match := agent.ContentDifferent
	if len(Diff(previous, m)) == 0 {
		match = agent.ContentEqual
	}
	if err := h.Agents.VerifyDirectory(ctx, a.Workspace, a.Anchor.ID, match); err != nil {
		return s, err
	}
	m.Agents = dirLayout.agents
	if _, next.etag = m.encodeJSON(); next.etag != s.etag {
		next.head++
		if _, err := h.storeManifest(ctx, newAnchorOwner(a), m); err != nil {
			return s, err
		}
	}
	summary := encodeSummary(previous, m)
	return h.saveState(ctx, a, next, func(tx *db.Tx) error {
		_, err := tx.Exec(ctx, `UPDATE histories SET stamps = $2 WHERE anchor_id = $1`, a.Anchor.ID, fingerprints)
		if err == nil && next.head != s.head {
			_, err = tx.Exec(ctx, `
				INSERT INTO revisions (anchor_id, number, etag, manifest, restored, summary, created_at)
				VALUES ($1, $2, $3, $3, $4, $5, $6)`, a.Anchor.ID, next.head, next.etag, restored, summary, h.Now().UnixMilli())
		}
		tx.AfterCommit(func() { _ = h.OnRecord.Publish(ctx, a.Anchor.ID) })
		return err
	})
}

// scanWithLayout scans the directory of a, and checks that its mounts did not change during the scan: the files of a new
// replica would be recorded as the directory's own.
func (h *History) scanWithLayout(ctx context.Context, a agent.Agent) (scanResult, layout, error) {
	dirLayout, err := h.loadLayout(ctx, a)
	if err != nil {
		return scanResult{}, dirLayout, err
	}
	scanned, err := h.scanDirectory(a, dirLayout, h.MaxFiles)
	if err != nil {
		return scanned, dirLayout, err
	}
	mounts, err := h.Agents.ListMounts(ctx, h.DB, a.Workspace)
	if err == nil && !slices.Equal(dirLayout.mounts, filterMounts(a, mounts)) {
		err = errConcurrentChange
	}
	return scanned, dirLayout, err
}

// storeFiles hashes and stores the files whose fingerprints changed, and returns the new manifest and fingerprints.
func (h *History) storeFiles(
	ctx context.Context, a agent.Agent, l *anchorLock, previous Manifest, scanned scanResult,
) (m Manifest, fingerprints []byte, err error) {
	var storedFingerprints []byte
	err = h.DB.QueryRow(ctx, `SELECT stamps FROM histories WHERE anchor_id = $1`, a.Anchor.ID).Scan(&storedFingerprints)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return m, nil, err
	} else if len(storedFingerprints) != len(previous.Files)*len(fileFingerprint{}) { // a purge dropped them
		previous = Manifest{}
	}
	var changedFiles []*File
	var changedBytes int64
	m.Files = make([]File, len(scanned.entries))
	for i, e := range scanned.entries {
		m.Files[i], fingerprints = e.File, append(fingerprints, e.fingerprint[:]...)
		if j, ok := previous.SearchFiles(e.Path); ok && fileFingerprint(storedFingerprints[j*len(fileFingerprint{}):]) == e.fingerprint {
			m.Files[i].Hash = previous.Files[j].Hash
		} else {
			changedFiles, changedBytes = append(changedFiles, &m.Files[i]), changedBytes+e.Size
		}
	}
	if len(changedFiles) > maxInlineFiles || changedBytes > maxInlineBytes {
		if err := l.beginSlowWork(); err != nil {
			return m, nil, err
		}
	}
	// A second write within clockResolution would not change the fingerprint, so wait that long before reading.
	time.Sleep(min(clockResolution, clockResolution-time.Since(scanned.lastChangedAt)))
	dir, sources := h.Agents.GetDirectory(a), make([]blobSource, len(changedFiles))
	for i, f := range changedFiles {
		open := func() (io.ReadCloser, error) { return openScannedFile(dir, f.Path) }
		if f.Hash, err = computeHash(ctx, open, f.Size); err != nil {
			return m, nil, err
		}
		sources[i] = blobSource{f.Hash, f.Size, open}
	}
	return m, fingerprints, h.storeBlobs(ctx, newAnchorOwner(a), sources)
}

// openScannedFile opens a file that a scan found, unless another entry, such as a link, has replaced it.
func openScannedFile(dir drive.Dir, name string) (io.ReadCloser, error) {
	if target, _, ok := statLinkTarget(dir, name); ok {
		name = target
	} else if info, err := dir.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, errConcurrentChange
	}
	f, err := dir.Open(name)
	if isNotExist(err) {
		return nil, errConcurrentChange
	} else if err != nil {
		return nil, newReadError(name, err)
	}
	return f, nil
}

func computeHash(ctx context.Context, open func() (io.ReadCloser, error), size int64) (string, error) {
	r, err := open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	sum := sha256.New()
	n, err := io.Copy(sum, io.LimitReader(r, size+1))
	if err == nil && n != size {
		err = errConcurrentChange
	}
	return hex.EncodeToString(sum.Sum(nil)), errors.Join(err, ctx.Err())
}

// RecordFirstRevision records the directory of a newly registered agent before an edit can replace it. If that fails, the
// background recorder retries.
func (h *History) RecordFirstRevision(ctx context.Context, a agent.Agent) {
	_, _ = h.GetCurrentETag(ctx, a)
}
