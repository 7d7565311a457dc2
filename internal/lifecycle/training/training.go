// Package training owns the jobs that turn files, drive paths and URLs into one of an agent's curated memories.
//
// A job's memory file has a random suffix, so rewriting it after a crash, retraining and deleting never affect another
// file.
package training

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync"
	"time"
	"unicode"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/knowledge/extract"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/job"
	"roost/internal/tool/catalog"
	"roost/internal/workspace/files"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/quota"
)

const maxUnfinishedJobs = 20 // per agent

// Config holds the dependencies and limits of a Service.
type Config struct {
	DB         *db.DB
	Accounts   *account.Service
	Agents     *agent.Store
	Volume     drive.Volume
	Quota      *quota.Tracker
	Files      *files.Service
	Loader     *loader.Loader
	Extractor  *extract.Extractor
	Catalog    *catalog.Catalog
	Models     *llm.Providers
	Meter      *usage.Meter
	Now        func() time.Time
	Log        *slog.Logger
	LeaseOwner string // this server's lease ID

	MaxFileBytes int64 // of one source
}

// Service stores training jobs, which the queue runs through NewJob. It is safe for concurrent use.
type Service struct {
	Config
	enqueued    job.Signal
	cancelFuncs sync.Map // by ID, the context.CancelFunc of each training that this server is running
}

// New returns a Service, and starts nothing.
func New(c Config) *Service { return &Service{Config: c, enqueued: job.NewSignal()} }

// Start reads the files of r, and returns the new job once it is committed. A rejected request stores nothing.
func (s *Service) Start(ctx context.Context, principal account.Principal, a agent.Agent, r Request) (Job, error) {
	if _, err := s.loadTrainableConfig(a); err != nil {
		return Job{}, err
	}
	b, err := s.readSources(ctx, principal, a.Workspace, r)
	if err != nil {
		return Job{}, err
	}
	var byteCount int64
	for _, content := range b.contents {
		byteCount += int64(len(content))
	}
	if err := s.Quota.Reserve(ctx, a.Workspace, byteCount); err != nil {
		return Job{}, err
	}
	title := cmp.Or(collapseWhitespace(r.Title), b.sources[0].getTitle())
	suffix := strings.ToLower(rand.Text()[:8])
	memoriesDir := definition.MemoriesDir
	if a.IsReplica() { // the rest of its directory is read-only
		memoriesDir = definition.LocalMemoriesDir
	}
	j := Job{
		ID: fmt.Sprintf("%011x%s", s.getNowMillis(), suffix), Title: title, Sources: b.sources,
		Memory: path.Join(memoriesDir, buildFileStem(title)+"-"+suffix+".md"),
	}
	return s.enqueueJob(ctx, a, j.ID, b, func(tx *db.Tx) error { return s.insertJob(ctx, tx, a, j, principal.User.ID) })
}

// Retrain requeues a finished job, and rereads its drive files and URLs. Its memory changes only on success.
func (s *Service) Retrain(ctx context.Context, principal account.Principal, a agent.Agent, id string) (Job, error) {
	j, err := s.Get(ctx, a, id)
	if err != nil {
		return j, err
	}
	if _, err := s.loadTrainableConfig(a); err != nil {
		return j, err
	}
	b, err := s.loadSources(ctx, j)
	if err != nil {
		return j, err
	}
	for i, source := range b.sources {
		if source.Kind == kindDrive {
			if b.contents[i], err = s.readDriveFile(ctx, principal, a.Workspace, source.Name); err != nil {
				return j, err
			}
		}
	}
	if err := b.checkSize(); err != nil {
		return j, err
	}
	return s.enqueueJob(ctx, a, id, b, func(tx *db.Tx) error { return s.requeueJob(ctx, tx, id, principal.User.ID) })
}

// enqueueJob commits the sources b and the job's row, which writeRow inserts or resets.
func (s *Service) enqueueJob(ctx context.Context, a agent.Agent, id string, b sourceBatch, writeRow func(*db.Tx) error) (j Job, err error) {
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		var unfinishedCount int
		err := tx.QueryRow(ctx, `SELECT count(*) FROM trainings WHERE anchor_id = $1 AND `+isUnfinished, a.Anchor.ID).Scan(&unfinishedCount)
		if err != nil {
			return err
		} else if unfinishedCount >= maxUnfinishedJobs {
			return apperr.RateLimited.New("This agent has %d training jobs under way. Wait for one to end.", maxUnfinishedJobs)
		}
		if err := writeRow(tx); err != nil {
			return err
		}
		if err := b.storeContents(ctx, tx, id); err != nil {
			return err
		}
		tx.AfterCommit(s.enqueued.Send)
		j, err = getJob(ctx, tx, a.Anchor.ID, id)
		return err
	})
	return j, err
}

// Delete cancels a job, and deletes it with its memory and its stored sources.
func (s *Service) Delete(ctx context.Context, a agent.Agent, id string) error {
	j, err := s.Get(ctx, a, id)
	if err != nil {
		return err
	}
	return s.withMemoryLock(ctx, a, func(directory string) error {
		ctx := context.WithoutCancel(ctx)
		// The file is deleted first, so that after a crash the job still exists and Delete can be retried.
		err := s.Files.Delete(ctx, a.Workspace, path.Join(directory, j.Memory), files.Condition{})
		if err != nil && apperr.KindOf(err) != apperr.NotFound {
			return err
		}
		if _, err := s.DB.Exec(ctx, `DELETE FROM trainings WHERE id = $1`, id); err != nil {
			return err
		}
		if cancel, running := s.cancelFuncs.Load(id); running {
			cancel.(context.CancelFunc)()
		}
		return nil
	})
}

// withMemoryLock calls change with the current path of a, under a lock that prevents any server from writing a memory while
// its job is being deleted.
func (s *Service) withMemoryLock(ctx context.Context, a agent.Agent, change func(directory string) error) error {
	unlock, err := s.Volume.Lock(ctx, "training."+a.Workspace.ID)
	if err != nil {
		return err
	}
	anchor, err := s.Agents.GetAnchor(ctx, a.Workspace, a.Anchor.ID)
	if err == nil {
		err = change(anchor.Path)
	}
	return errors.Join(err, unlock())
}

func (s *Service) loadTrainableConfig(a agent.Agent) (definition.Config, error) {
	b, err := s.Loader.LoadDefinition(a)
	if err == nil && !a.IsRoot() && !b.Config.IsTrainable() {
		err = apperr.Forbidden.New(`This agent cannot be trained, since its agent.json has "trainable": false.`)
	}
	return b.Config, err
}

func (s *Service) getNowMillis() int64 { return s.Now().UnixMilli() }

func collapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }

// buildFileStem converts title to a file name prefix.
func buildFileStem(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) })
	return cmp.Or(strings.TrimRight(fmt.Sprintf("%.40s", strings.Join(words, "-")), "-"), "memory")
}
