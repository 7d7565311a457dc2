package knowledge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"roost/internal/knowledge/search"
	"roost/internal/platform/db"
)

// getVersion returns the current pipeline version: the version of the code, and then one space-separated "name" or
// "name=settings" per optional program.
func (l *IndexManager) getVersion() string {
	return fmt.Sprintf("%d.%s", search.Version, l.cfg.Extractor.GetVersion())
}

// An outdatedScope says which documents of one pipeline version another version may read better.
type outdatedScope int

const (
	noDocuments         outdatedScope = iota // a program was removed, or nothing changed
	incompleteDocuments                      // a program was installed: those that failed or have notes
	allDocuments                             // the code or a program's settings changed
)

func compareVersions(stored, current string) outdatedScope {
	storedParts, currentParts := strings.Split(stored, " "), strings.Split(current, " ")
	if storedParts[0] != currentParts[0] {
		return allDocuments
	}
	scope := noDocuments
	for _, program := range currentParts[1:] {
		if slices.Contains(storedParts, program) {
			continue
		}
		name, _, _ := strings.Cut(program, "=")
		if strings.Contains(stored, " "+name+"=") {
			return allDocuments
		}
		scope = incompleteDocuments
	}
	return scope
}

// isOutdated reports whether version should read e's file again.
func (e entry) isOutdated(version string) bool {
	scope := compareVersions(e.version, version)
	return scope == allDocuments || scope == incompleteDocuments && e.failure+e.reextractionFailure+e.notes != ""
}

// ScheduleReextraction makes every outdated document due for the re-extraction job. It uses the database only on its
// first call and after the pipeline version has changed.
func (l *IndexManager) ScheduleReextraction(ctx context.Context) error {
	current := l.getVersion()
	if l.cfg.ShortLived || l.scheduledVersion.Load() == current {
		return nil
	}
	versions, err := db.Collect(ctx, l.cfg.DB, db.ScanValue[string], `SELECT DISTINCT version FROM knowledge_files`)
	if err != nil {
		return err
	}
	for _, version := range versions {
		query := `UPDATE knowledge_files SET due_at = $2 WHERE version = $1`
		switch compareVersions(version, current) {
		case noDocuments:
			continue
		case incompleteDocuments:
			query += ` AND (failure <> '' OR reextraction_failure <> ''
				OR blob_key IN (SELECT blob_key FROM knowledge_texts WHERE notes <> ''))`
		case allDocuments:
		}
		if _, err := l.cfg.DB.Exec(ctx, query, version, l.cfg.Now().UnixMilli()); err != nil {
			return err
		}
	}
	l.scheduledVersion.Store(current)
	return nil
}

// scheduleIfOutdated gives e a due time if it needs one: its text may be an earlier version's, or a program may have been
// installed while its file was read.
func (l *IndexManager) scheduleIfOutdated(e *entry) {
	if e.dueAt == 0 && e.isOutdated(l.getVersion()) {
		e.dueAt = l.cfg.Now().UnixMilli()
	}
}

// describeReextraction returns a status message if any of entries awaits re-extraction, or else "".
func (l *IndexManager) describeReextraction(entries []entry) string {
	count, version := 0, l.getVersion()
	for _, e := range entries {
		if e.dueAt != 0 && e.reextractionFailure == "" && e.isOutdated(version) {
			count++
		}
	}
	switch count {
	case 0:
		return ""
	case 1:
		return "1 document is being read again after an update. Its previous text is used meanwhile."
	}
	return fmt.Sprintf("%d documents are being read again after an update. Their previous text is used meanwhile.", count)
}
