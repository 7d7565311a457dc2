package agent_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/drive"
)

type fixture struct {
	*agent.Store
	t  testing.TB
	ws account.Workspace
}

func newFixture(t testing.TB) fixture {
	volume, err := drive.OpenVolume(t.TempDir())
	requireNoError(t, err)
	x := fixture{Store: &agent.Store{DB: dbtest.Open(t), Volume: volume, Now: time.Now, MaxAgents: 10_000}, t: t}
	return x.withWorkspace("team")
}

// withWorkspace returns a fixture for a new workspace.
func (x fixture) withWorkspace(slug string) fixture {
	x.ws = account.Workspace{ID: slug, Slug: slug}
	x.execSQL(`INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ($1, $1, $1, FALSE, 0)`, slug)
	return x
}

func (x fixture) execSQL(query string, args ...any) {
	x.t.Helper()
	_, err := x.DB.Exec(x.t.Context(), query, args...)
	requireNoError(x.t, err)
}

func (x fixture) registerAgent(agentPath, slug string) agent.Agent {
	x.t.Helper()
	a, _, err := x.Register(x.t.Context(), x.ws, agent.Registration{Path: agentPath, Slug: slug})
	requireNoError(x.t, err)
	return a
}

func (x fixture) moveAnchors(from, to string) error {
	return x.DB.Write(x.t.Context(), func(tx *db.Tx) error { return x.MoveAnchors(x.t.Context(), tx, x.ws, from, to) })
}

func (x fixture) resolveAgent(cwd string) agent.Agent {
	x.t.Helper()
	a, err := x.Resolve(x.t.Context(), x.ws, cwd)
	requireNoError(x.t, err)
	return a
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireEqual[T comparable](t testing.TB, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("got %+v, expected %+v", actual, expected)
	}
}

// referenceModel is a naive implementation of agent resolution.
type referenceModel []*modelAnchor

type modelAnchor struct {
	path, anchor, slug string // the slug is empty once it is unregistered
	disabled           bool
}

func isWithin(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

func (m referenceModel) findAnchor(name string) *modelAnchor {
	for _, p := range m {
		if p.path == name {
			return p
		}
	}
	return nil
}

func (m referenceModel) resolveAnchor(cwd string) modelAnchor {
	best := modelAnchor{slug: account.RootSlug}
	for _, p := range m {
		if p.slug != "" && !p.disabled && isWithin(cwd, p.path) && len(p.path) > len(best.path) {
			best = *p
		}
	}
	return best
}

func (m referenceModel) moveAnchors(from, to string) {
	for _, p := range m {
		if !isWithin(p.path, from) {
			continue
		}
		dest := to + p.path[len(from):]
		if old := m.findAnchor(dest); old != nil && old.slug != "" && p.slug == "" {
			continue
		} else if old != nil {
			old.path = path.Dir(dest) + "/~" + old.anchor
		}
		p.path = dest
	}
}

func TestResolveMatchesReferenceModel(t *testing.T) {
	base := newFixture(t)
	for seed := range uint64(4) {
		x, ctx, random := base.withWorkspace(fmt.Sprint("seed-", seed)), t.Context(), rand.New(rand.NewPCG(seed, 0))
		names := []string{"a", "ab", "A", "é%"} // a prefix, a case variant, and multibyte and LIKE wildcard characters
		randomPath := func(depth int) (name string) {
			for range 1 + random.IntN(depth) {
				name = path.Join(name, names[random.IntN(len(names))])
			}
			return name
		}
		var m referenceModel
		for step := range 200 {
			agentPath := randomPath(2)
			switch p, action := m.findAnchor(agentPath), random.IntN(4); {
			case action == 0:
				if to := randomPath(2); isWithin(agentPath, to) || isWithin(to, agentPath) {
					requireEqual(t, apperr.KindOf(x.moveAnchors(agentPath, to)), apperr.Invalid)
				} else {
					requireNoError(t, x.moveAnchors(agentPath, to))
					m.moveAnchors(agentPath, to)
				}
			case p == nil:
				a := x.registerAgent(agentPath, fmt.Sprint("s", step))
				m = append(m, &modelAnchor{path: agentPath, anchor: a.Anchor.ID, slug: a.Slug})
			case p.slug == "":
				p.slug, p.disabled = fmt.Sprint("s", step), false
				requireEqual(t, x.registerAgent(agentPath, p.slug).Anchor.ID, p.anchor)
			case action == 1:
				requireNoError(t, x.Delete(ctx, x.ws, p.slug))
				p.slug = ""
			default:
				p.disabled = !p.disabled
				_, err := x.Disable(ctx, x.ws, p.slug, p.disabled)
				requireNoError(t, err)
			}
			for range 5 {
				cwd := randomPath(4)
				if actual, expected := x.resolveAgent(cwd), m.resolveAnchor(cwd); actual.Slug != expected.slug {
					t.Fatalf("seed %d, step %d: %s resolved to %+v, expected %+v", seed, step, cwd, actual, expected)
				}
			}
		}
		for _, p := range m { // no move lost an anchor or a registration
			a, err := x.GetByAnchor(ctx, x.ws, p.anchor)
			requireNoError(t, err)
			requireEqual(t, a.Slug, p.slug)
		}
	}
}

func TestDefaultAgent(t *testing.T) {
	x, ctx := newFixture(t), t.Context()
	var group sync.WaitGroup
	var ids [10]string
	for i := range ids {
		group.Go(func() {
			a, _ := x.GetBySlug(ctx, x.ws, account.RootSlug)
			ids[i] = a.ID
		})
	}
	group.Wait()
	root := x.resolveAgent(".")
	for _, id := range ids {
		requireEqual(t, id, root.ID)
	}
	requireEqual(t, root.IsRoot() && x.GetDirectory(root).Exists(), true)
	requireEqual(t, root.Label(), "Roost")

	requireNoError(t, x.RenameRoot(ctx, x.ws, "Robin"))
	named, err := x.GetByAnchor(ctx, x.ws, root.Anchor.ID)
	requireNoError(t, err)
	requireEqual(t, named.Label()+" "+named.Slug, "Robin root")
	other := x.withWorkspace("other")
	requireEqual(t, other.resolveAgent("a/b").Label(), "Roost")
	_, err = x.GetByAnchor(ctx, other.ws, root.Anchor.ID)
	requireEqual(t, apperr.KindOf(err), apperr.NotFound)
}

func TestConcurrentRegistrations(t *testing.T) {
	base := newFixture(t)
	base.MaxAgents = 5
	for name, c := range map[string]struct {
		path, slug        string // # stands for the caller's number
		created, rejected int32
	}{
		"one-path": {"same", "s#", 1, 0},
		"one-slug": {"p#", "same", 1, 19},
		"limit":    {"p#", "s#", 5, 15},
	} {
		x := base.withWorkspace(name)
		var group sync.WaitGroup
		var created, rejected atomic.Int32
		for i := range 20 {
			group.Go(func() {
				expand := strings.NewReplacer("#", fmt.Sprint(i)).Replace
				switch _, isCreated, err := x.Register(t.Context(), x.ws, agent.Registration{Path: expand(c.path), Slug: expand(c.slug)}); {
				case apperr.KindOf(err) == apperr.Conflict:
					rejected.Add(1)
				case err != nil:
					t.Error(err)
				case isCreated:
					created.Add(1)
				}
			})
		}
		group.Wait()
		requireEqual(t, fmt.Sprint(name, created.Load(), rejected.Load()), fmt.Sprint(name, c.created, c.rejected))
	}
}

func TestSavingDraftReservesPathAndCountsTowardLimit(t *testing.T) {
	x, ctx := newFixture(t), t.Context()
	x.registerAgent("hr", "hr")
	const id = "0b7f6f0e-6d0c-4c57-9f53-3d1f6f6f2a11"
	x.execSQL(`INSERT INTO users (id, email, name, admin, password_hash, home_id, created_at) VALUES (1, '', '', FALSE, '', 'team', 0)`)
	x.execSQL(`INSERT INTO anchors (id, workspace_id, path, created_at) VALUES ($1, 'team', 'agents/bot', 0)`, id)
	x.execSQL(`INSERT INTO drafts (id, owner_id, name, phase, pending, generation, error, deadline, created_at, updated_at)
	        VALUES ($1, 1, '', '', 0, 0, '', 0, 0, 0)`, id)
	for _, phase := range []string{"erasing", "saving"} {
		x.execSQL(`UPDATE drafts SET phase = $1`, phase)
		for _, agentPath := range []string{"agents", "agents/bot", "agents/bot/inner"} {
			_, _, err := x.Register(ctx, x.ws, agent.Registration{Path: agentPath, Slug: "new"})
			requireEqual(t, apperr.KindOf(err), apperr.Conflict)
			requireEqual(t, apperr.KindOf(x.moveAnchors(agentPath, "elsewhere")), apperr.Conflict)
			requireEqual(t, apperr.KindOf(x.moveAnchors("hr", agentPath)), apperr.Conflict)
		}
		requireEqual(t, apperr.KindOf(x.DeleteUnregistered(ctx, x.ws, id, nil)), apperr.NotFound)
	}
	x.registerAgent("agents/bottle", "bottle")
	x.MaxAgents = 3
	_, _, err := x.Register(ctx, x.ws, agent.Registration{Path: "it", Slug: "it"})
	requireEqual(t, strings.Contains(fmt.Sprint(err), "ROOST_MAX_AGENTS"), true)
}

func BenchmarkResolve(b *testing.B) {
	for _, n := range []int{10, 10_000} {
		b.Run(fmt.Sprint(n, " agents"), func(b *testing.B) {
			x, ctx := newFixture(b), b.Context()
			requireNoError(b, x.DB.Write(ctx, func(tx *db.Tx) error {
				for i := range n {
					id := fmt.Sprint("a", i)
					_, err := tx.Exec(ctx, `INSERT INTO anchors (id, workspace_id, path, created_at) VALUES ($1, 'team', $2, 0)`,
						id, "agents/"+id)
					if err == nil {
						err = x.Insert(ctx, tx, agent.Agent{ID: id, Workspace: x.ws, Anchor: agent.Anchor{ID: id}, Slug: id})
					}
					if err != nil {
						return err
					}
				}
				return nil
			}))
			for b.Loop() {
				requireEqual(b, x.resolveAgent("agents/a9/notes/2026").Slug, "a9")
			}
		})
	}
}
