package training

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/outbound"
	"roost/internal/tool/catalog"
	"roost/internal/workspace/files"
)

const (
	maxSources   = 50
	maxTextBytes = 3 << 20 // for all sources of a job, so that its memory fits an agent's per-file read limit

	kindUpload, kindDrive, kindURL = "file", "drive", "url"
)

// Request lists the sources of a new job.
type Request struct {
	Title      string
	Uploads    drive.Uploads
	DriveFiles []string // relative to the drive's root
	URLs       []string
}

// Origin names one of a job's sources.
type Origin struct {
	Kind string `json:"kind" enum:"file,drive,url"`
	Name string `json:"name" doc:"A file's name, a path in the drive, or a URL without its credentials and query."`
}

func (o Origin) getTitle() string {
	if _, address, ok := strings.Cut(o.Name, "://"); ok && o.Kind == kindURL {
		return fmt.Sprintf("%.200s", strings.TrimSuffix(address, "/"))
	}
	return collapseWhitespace(strings.TrimSuffix(path.Base(o.Name), path.Ext(o.Name)))
}

// sourceBatch is a job's sources, each with its text. The content of a URL source is the URL until it is fetched.
type sourceBatch struct {
	sources  []Origin
	contents []string
}

func (b *sourceBatch) addSource(kind, name, content string) error {
	if len(b.sources) == maxSources {
		return apperr.TooLarge.New("A training job takes at most %d sources.", maxSources)
	}
	b.sources, b.contents = append(b.sources, Origin{kind, name}), append(b.contents, content)
	return b.checkSize()
}

func (b *sourceBatch) checkSize() error {
	size := 0
	for i, content := range b.contents {
		if size += len(content); size > maxTextBytes {
			return apperr.TooLarge.New("%q takes the job past %d MiB of text. Add long documents to the agent's knowledge instead.",
				b.sources[i].Name, maxTextBytes>>20)
		}
	}
	return nil
}

func (b *sourceBatch) storeContents(ctx context.Context, tx *db.Tx, id string) error {
	for i, content := range b.contents {
		if _, err := tx.Exec(ctx, `
			INSERT INTO training_sources (training_id, number, content) VALUES ($1, $2, $3)
			ON CONFLICT (training_id, number) DO UPDATE SET content = excluded.content`, id, i, content); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) loadSources(ctx context.Context, j Job) (sourceBatch, error) {
	contents, err := db.Collect(ctx, s.DB, db.ScanValue[string], `SELECT content FROM training_sources WHERE training_id = $1 ORDER BY number`, j.ID)
	if err == nil && len(contents) != len(j.Sources) { // deleted concurrently
		err = ErrNotFound
	}
	return sourceBatch{j.Sources, contents}, err
}

// readSources reads the uploads and drive files of r. It validates the URLs, but does not fetch them.
func (s *Service) readSources(ctx context.Context, principal account.Principal, ws account.Workspace, r Request) (b sourceBatch, err error) {
	for upload, err := range r.Uploads {
		if err != nil {
			return b, err
		} else if err := drive.CheckUploadName(upload.Name); err != nil {
			return b, err
		}
		upload.Name = drive.SanitizeFileName(upload.Name)
		text, err := s.extractText(ctx, upload)
		if err != nil {
			return b, err
		} else if err := b.addSource(kindUpload, upload.Name, text); err != nil {
			return b, err
		}
	}
	for _, name := range r.DriveFiles {
		text, err := s.readDriveFile(ctx, principal, ws, name)
		if err != nil {
			return b, err
		} else if err := b.addSource(kindDrive, path.Clean(name), text); err != nil {
			return b, err
		}
	}
	for i, text := range r.URLs {
		u, err := outbound.ParseURL(strings.TrimSpace(text))
		if err != nil {
			return b, apperr.Invalid.New("Field 'urls[%d]': %w", i, err)
		} else if err := b.addSource(kindURL, outbound.RedactURL(u), u.String()); err != nil {
			return b, err
		}
	}
	if len(b.sources) == 0 {
		return b, apperr.Invalid.New("There is nothing to learn from. Give 'files', 'driveFiles' or 'urls'.")
	}
	return b, nil
}

func (s *Service) readDriveFile(ctx context.Context, principal account.Principal, ws account.Workspace, name string) (string, error) {
	if !principal.HasScope(account.ScopeFilesRead) {
		return "", apperr.Forbidden.New("This key lacks the scope '%s', which drive files need.", account.ScopeFilesRead)
	}
	d, err := s.Files.EnsureDrive(ws)
	if err != nil {
		return "", err
	}
	location, err := files.Locate(d, name)
	if err != nil {
		return "", err
	} else if slices.ContainsFunc([]string{name, location.Path}, drive.IsPrivate) { // also checks a link's target
		return "", apperr.Invalid.New("%q cannot be learnt from: .git and credential files never reach a model.", name)
	}
	f, err := s.Files.Open(ws, location.Path, files.HideCredentials)
	if kind := apperr.KindOf(err); kind == apperr.NotFound || kind == apperr.Conflict {
		return "", apperr.Invalid.New("Could not read %q: %w", name, err)
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	return s.extractText(ctx, drive.Upload{Name: name, Content: f})
}

func (s *Service) extractText(ctx context.Context, file drive.Upload) (string, error) {
	var data bytes.Buffer
	if err := drive.CopyLimited(&data, file, s.MaxFileBytes); err != nil {
		return "", err
	}
	document, err := s.Extractor.Extract(ctx, file.Name, data.Bytes())
	if kind := apperr.KindOf(err); kind != "" {
		return "", kind.New("Could not read %q: %w", file.Name, err)
	} else if err != nil {
		return "", err
	}
	return catalog.FlattenDocument(document), nil
}
