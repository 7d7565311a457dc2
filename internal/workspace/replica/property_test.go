package replica

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/db"
	"roost/internal/workspace/files"
)

// simulation is an origin and its replicas under random events, with the expected state of each replica.
type simulation struct {
	*fixture
	rand        *rand.Rand
	origin      Origin
	subscribers []*subscriber
	step        int
}

type subscriber struct {
	testUser
	Replica
	onboarded   bool
	localFiles  map[string]string
	frozenFiles map[string]string // set once it has stopped following
}

const secretContent = "private"

func TestReplicasConvergeAndDetachedOnesNeverChange(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &simulation{fixture: newFixture(t), rand: rand.New(rand.NewPCG(seed, 8))}
			s.origin = s.createOriginAgent()
			s.createPrivateData()
			s.addSubscriber()
			events := []func(){
				s.editFile, s.editFile, s.editFile, s.removePath, s.movePath, s.toggleNestedAgent, s.toggleOnboarding, s.addSubscriber,
				s.switchWithoutCopy, s.interruptCopy, s.pullWithoutBlobs, s.markOnboarded, s.writeLocalFile, s.stopFollowing, s.verifyInvariants,
			}
			for s.step = range 70 {
				events[s.rand.IntN(len(events))]()
			}
			s.verifyInvariants()
			s.toggleOnboarding()
			s.verifyInvariants()
		})
	}
}

func (s *simulation) createPrivateData() {
	for _, name := range []string{".env", ".git/config", ".agents/local/profile.md"} {
		s.author.writeFile("bot/"+name, secretContent)
	}
	id := string(s.origin)
	s.runInTx(func(tx *db.Tx) error {
		return s.Agents.SetKey(s.ctx, tx, id, "crm", "https://crm.example.com", secretContent)
	})
	must(s.DB.Exec(s.ctx, `
		INSERT INTO sessions (id, anchor_id, workspace_id, owner, agent_id, agent_slug, agent_name, cwd, title, search, last_seq,
			created_at, updated_at) VALUES ('s', $1, $2, '', '', '', '', '', '', '', 0, 0, 0)`, id, s.author.ws.ID))
	must(s.DB.Exec(s.ctx, `
		INSERT INTO observations (id, anchor_id, serial, owner, audience, seqs, content, requested, created_at)
		VALUES ('o', $1, 1, '', 'workspace', '[]', 'private', TRUE, 0)`, id))
	must(s.DB.Exec(s.ctx, `UPDATE agents SET onboarded_at = 1 WHERE anchor_id = $1`, id))
}

// pickPath picks from so few paths that files and directories often replace each other.
func (s *simulation) pickPath() string {
	parts := []string{"bot"}
	for range 1 + s.rand.IntN(2) {
		parts = append(parts, string(rune('a'+s.rand.IntN(3))))
	}
	return path.Join(parts...)
}

func (s *simulation) editFile() {
	name := s.pickPath()
	if info, err := os.Lstat(s.author.getHostPath(path.Dir(name))); err == nil && !info.IsDir() {
		s.requireNoError(os.Remove(s.author.getHostPath(path.Dir(name))))
	}
	s.requireNoError(os.RemoveAll(s.author.getHostPath(name)))
	s.author.writeFile(name, fmt.Sprint("content ", s.rand.IntN(4)))
}

// These three often fail because the path is missing or in use, which is also a valid event.

func (s *simulation) removePath() {
	_ = s.Files.Delete(s.ctx, s.author.ws, s.pickPath(), files.Condition{})
}
func (s *simulation) movePath() { _ = s.Files.Move(s.ctx, s.author.ws, s.pickPath(), s.pickPath()) }
func (s *simulation) toggleNestedAgent() {
	slug := fmt.Sprint("inner-", s.rand.IntN(3))
	if _, ok := s.author.getAgentPaths()[slug]; ok {
		s.requireNoError(s.Agents.Delete(s.ctx, s.author.ws, slug))
	} else {
		_, _, _ = s.Agents.Register(s.ctx, s.author.ws, agent.Registration{Path: s.pickPath(), Slug: slug})
	}
}

func (s *simulation) requiresOnboarding() bool { return s.author.readTree("bot")["agent.json"] != "" }

func (s *simulation) toggleOnboarding() {
	if s.requiresOnboarding() {
		s.requireNoError(os.Remove(s.author.getHostPath("bot/agent.json")))
	} else {
		s.author.writeFile("bot/agent.json", `{"onboarding": {"kind": "chat"}}`)
	}
}

func (s *simulation) addSubscriber() {
	user := s.createUser(fmt.Sprint("member", len(s.subscribers)))
	s.subscribers = append(s.subscribers, &subscriber{testUser: user, Replica: user.installReplica(s.origin, "in/bot"), localFiles: map[string]string{}})
}

func (s *simulation) pickSubscriber() *subscriber {
	return s.subscribers[s.rand.IntN(len(s.subscribers))]
}

func (s *simulation) switchWithoutCopy() { s.requireNoError(s.pullOrigin(s.ctx, s.origin, pullRescan)) }

// interruptCopy updates a drive, but simulates a crash before the row is updated.
func (s *simulation) interruptCopy() {
	s.switchWithoutCopy()
	if r := s.reloadReplica(s.pickSubscriber().Replica); r.copying != "" {
		s.requireNoError(s.copyNextVersion(s.ctx, s.Agents.Volume.Drive(r.Workspace.Slug), r))
	}
}

func (s *simulation) pullWithoutBlobs() {
	must(s.getHead(s.ctx, s.origin, true))
	s.withoutBlobs(func() { _ = s.Pull(s.ctx, s.origin) })
}

func (s *simulation) markOnboarded() {
	m := s.pickSubscriber()
	m.onboarded = true
	must(s.DB.Exec(s.ctx, `UPDATE agents SET onboarded_at = 1 WHERE id = $1`, m.AgentID))
}

func (s *simulation) writeLocalFile() {
	m, name := s.pickSubscriber(), fmt.Sprint(definition.LocalDir, "/", s.step)
	m.localFiles[name] = "own"
	s.requireNoError(m.putFile("in/bot/"+name, "own"))
}

// stopFollowing detaches or orphans a replica, which must then remain at the version that its turns were reading.
func (s *simulation) stopFollowing() {
	m := s.pickSubscriber()
	if m.frozenFiles != nil {
		return
	}
	m.frozenFiles = filterReplicated(readFiles(s.GetFS(s.ctx, m.getAgent("bot"))))
	if s.rand.IntN(3) == 0 {
		s.runInTx(func(tx *db.Tx) error { return s.Orphan(s.ctx, tx, m.ID) })
	} else {
		must(s.Acknowledge(s.ctx, m.ws, m.ID, m.acknowledgedBy, ""))
		must(s.Detach(s.ctx, m.ws, m.ID, nil))
	}
}

func filterReplicated(tree map[string]string) map[string]string {
	maps.DeleteFunc(tree, func(name, content string) bool { return strings.HasPrefix(name, ".") })
	return tree
}

func (s *simulation) verifyInvariants() {
	s.requireNoError(errors.Join(s.Pull(s.ctx, s.origin), s.runCleanupJobs(), s.History.DeleteUnreferencedBlobs(s.ctx)))
	for _, m := range s.subscribers {
		expected := maps.Clone(m.frozenFiles)
		if expected == nil {
			expected = filterReplicated(s.author.readTree("bot"))
		}
		maps.Copy(expected, m.localFiles)
		s.requireEqual(m.readTree("in/bot"), expected)
		if m.frozenFiles != nil {
			continue
		}
		a := m.getAgent("bot")
		s.requireEqual([]any{readFiles(s.GetFS(s.ctx, a)), s.reloadReplica(m.Replica).State}, []any{expected, Active})
		var paths []string
		for _, agentPath := range s.author.getAgentPaths() {
			paths = append(paths, "in/"+agentPath)
		}
		s.requireEqual(slices.Sorted(maps.Values(m.getAgentPaths())), slices.Sorted(slices.Values(paths)))
		locked := must(definition.Load(s.GetFS(s.ctx, a))).Config.Onboarding != nil && a.OnboardedAt == 0
		s.requireEqual(locked, s.requiresOnboarding() && !m.onboarded)
	}
	s.requireEqual([]int{s.countRows("mcp_keys"), s.countRows("sessions"), s.countRows("observations")}, []int{1, 1, 1})
}
