package client

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/files"
)

const maxConcurrentTransfers = 8

// Directory pairs a local directory with an agent on a server.
type Directory struct {
	Slug, Path string // the agent's slug, and its path in the drive

	anchorID  string // empty unless it is registered
	client    *Client
	configDir ConfigDir
	dir       string // absolute
	base      map[string]files.FileState
}

// ResolveDirectory finds the agent for dir: the one with slug, else the one last synced with dir, else the one named after
// dir. An unregistered agent is placed at drivePath, or by default in "agents".
func (c *Client) ResolveDirectory(ctx context.Context, configDir ConfigDir, dir, slug, drivePath string) (*Directory, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, apperr.Invalid.New("%s is not a folder.", dir)
	}
	var lastSync syncState
	if err := configDir.readJSON(getSyncStatePath(c.Login, dir), &lastSync); err != nil {
		return nil, err
	}
	d := &Directory{client: c, configDir: configDir, dir: dir, Slug: cmp.Or(slug, lastSync.Slug, account.GenerateSlug(filepath.Base(dir), "agent", 1))}
	if account.ValidateSlug(d.Slug) != nil {
		return nil, apperr.Invalid.New("%q is not a valid slug (--agent). Try %q.", d.Slug, account.GenerateSlug(d.Slug, "agent", 1))
	}
	agents, err := c.ListAgents(ctx)
	if err != nil {
		return nil, err
	}
	if d.Path, err = agent.CleanPath(cmp.Or(drivePath, "agents/"+d.Slug)); err != nil {
		return nil, err
	} else if d.Path == "." {
		return nil, apperr.Invalid.New("An agent needs a folder of its own, not the drive's root (--path).")
	}
	if i := slices.IndexFunc(agents, func(a Agent) bool { return a.Slug == d.Slug }); i >= 0 {
		if drivePath != "" && agents[i].Path != d.Path {
			return nil, apperr.Invalid.New("The agent %q is at %q. Leave out --path, or give another --agent.", d.Slug, agents[i].Path)
		}
		d.Path, d.anchorID = agents[i].Path, agents[i].AnchorID
	} else if i := slices.IndexFunc(agents, func(a Agent) bool { return a.Path == d.Path }); i >= 0 {
		return nil, apperr.Invalid.New("The folder %q belongs to the agent %q. Name it with --agent.", d.Path, agents[i].Slug)
	}
	// A slug can be reassigned to another agent, whose missing files must not be treated as deletions.
	if lastSync.Slug == d.Slug && lastSync.AnchorID == d.anchorID && (d.anchorID != "" || lastSync.Path == d.Path) {
		d.base = lastSync.Files
	}
	return d, nil
}

// Sync is a planned push or pull that has not been applied yet.
type Sync struct {
	Plan
	directory   *Directory
	applyChange func(context.Context, *os.Root, Change) error
}

// Push plans to send the directory's edits.
func (d *Directory) Push(ctx context.Context, policy Policy) (*Sync, error) {
	// Checked before the scan, so that a push from the wrong directory neither reads nor sends it.
	if !slices.ContainsFunc(definition.MainFiles, d.hasFile) {
		return nil, apperr.Invalid.New("%s is not an agent's folder: it has no %s.", d.dir, definition.PromptFile)
	}
	local, err := d.scanLocal(ctx)
	if err != nil {
		return nil, err
	}
	remote, err := d.fetchManifest(ctx)
	if err != nil && apperr.KindOf(err) != apperr.NotFound {
		return nil, err
	}
	plan, err := d.planPush(ctx, local, remote, policy)
	return &Sync{plan, d, d.uploadChange}, err
}

// Pull plans to fetch the server's edits.
func (d *Directory) Pull(ctx context.Context, policy Policy) (*Sync, error) {
	if d.anchorID == "" {
		return nil, apperr.NotFound.New("The workspace %q has no agent %q. 'roost agents' lists them.", d.client.Workspace, d.Slug)
	}
	remote, err := d.fetchManifest(ctx)
	if err != nil {
		return nil, err
	}
	local, err := d.scanLocal(ctx)
	if err != nil {
		return nil, err
	}
	return &Sync{compareManifests(d.base, remote, local, policy), d, d.downloadChange}, nil
}

func (d *Directory) hasFile(name string) bool {
	_, err := os.Lstat(filepath.Join(d.dir, name))
	return err == nil
}

// fetchManifest rejects a manifest that names a path outside the directory, or an excluded one, such as a git hook.
func (d *Directory) fetchManifest(ctx context.Context) (m files.FolderManifest, err error) {
	if err := d.client.callJSON(ctx, http.MethodGet, d.client.getWorkspacePath("/manifest?path="+url.QueryEscape(d.Path)), nil, &m); err != nil {
		return m, err
	} else if m.Files == nil {
		return m, errors.New("the server's reply is not a list of files")
	}
	for _, name := range slices.AppendSeq(slices.Clone(m.Links), maps.Keys(m.Files)) {
		if !fs.ValidPath(name) || name == "." || !files.IsSynced(name) {
			return m, apperr.Invalid.New("The server listed %q, which is not allowed in an agent's folder. Nothing was changed.", name)
		}
	}
	return m, nil
}

// Apply makes the changes, and calls onApplied serially after each. It saves the applied changes even if a later one fails,
// so the next run resumes. The plan must have no conflicts or blocked paths.
func (s *Sync) Apply(ctx context.Context, onApplied func(Change)) (err error) {
	d := s.directory
	if err := os.MkdirAll(d.dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(d.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	defer func() { err = errors.Join(err, s.saveState()) }()

	var mu sync.Mutex
	apply := func(c Change) error {
		if err := s.applyChange(ctx, root, c); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if s.nextBase[c.Path] = c.to; c.to == absent {
			delete(s.nextBase, c.Path)
		}
		onApplied(c)
		return nil
	}
	for _, deleting := range []bool{true, false} { // deletions first, because a file may replace a directory
		group, groupCtx := errgroup.WithContext(ctx) // after a failure, transfers in progress still finish
		group.SetLimit(maxConcurrentTransfers)
		for _, c := range s.Changes {
			if (c.to == absent) == deleting && groupCtx.Err() == nil {
				group.Go(func() error { return apply(c) })
			}
		}
		if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// Register registers a pushed directory as an agent. An existing agent keeps its name if name is empty.
func (s *Sync) Register(ctx context.Context, name string) error {
	d := s.directory
	body := map[string]string{"path": d.Path, "slug": d.Slug}
	if name != "" {
		body["name"] = name
	} else if d.anchorID != "" {
		return nil
	}
	var reply struct{ Agent Agent }
	if err := d.client.callJSON(ctx, http.MethodPost, d.client.getWorkspacePath("/agents"), body, &reply); err != nil {
		return err
	}
	d.anchorID = reply.Agent.AnchorID
	return s.saveState()
}

func (s *Sync) saveState() error {
	d := s.directory
	return d.configDir.writeJSON(getSyncStatePath(d.client.Login, d.dir), syncState{d.Slug, d.anchorID, d.Path, s.nextBase})
}

func (d *Directory) getFileURL(name string, query url.Values) string {
	u := url.URL{Path: "/files/" + path.Join(d.Path, name), RawQuery: query.Encode()}
	return d.client.getWorkspacePath(u.RequestURI())
}
