package draft

import (
	"bytes"
	"context"
	"crypto/rand"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/workspace/quota"
)

// KeepKey is the placeholder in an Edit for the stored key.
const KeepKey = "***"

// Edit is a change to an agent. Nil fields are left unchanged.
type Edit struct {
	Name    *string
	Enabled *bool // of a saved agent
	Prompt  *string
	Config  func(*definition.Config) error // replaces fields; it must not write into their maps and slices
	Keys    map[string]string              // by MCP server; it replaces them all
	Uploads drive.Uploads
	Remove  []string // documents, by their path in the agent's directory or in knowledge/
}

func (e Edit) isDisabling() bool { return e.Enabled != nil && !*e.Enabled }

func (e Edit) checkForDraft() error {
	if e.isDisabling() {
		return apperr.Invalid.New("Field 'enabled' cannot be false for a draft. Save it first.")
	}
	return nil
}

// preparedEdit is an Edit that has been validated against an agent.
type preparedEdit struct {
	Edit
	omitsServers bool // config.MCPServers is from .mcp.json, and is not written
	config       definition.Config
	keys         map[string]string // for each server that had one or gets one; "" removes it
	remove       []string          // paths in knowledge/
	stale        Parts             // the parts that must warm up again
}

// EditDraft changes draft id of principal. The affected parts warm up again, as do those that had failed. It calls
// onApplied with the edited draft while it holds the draft's lock, so no save, discard or expiry can move or delete the
// files during that call.
func (s *Service) EditDraft(ctx context.Context, principal account.Principal, id string, e Edit, onApplied func(Draft) error) error {
	if err := e.checkForDraft(); err != nil {
		return err
	}
	var edited Draft
	var rewarm bool
	return s.editAgent(ctx, e, editTarget{
		findAgent: func() (agent.Agent, error) {
			d, err := s.Get(ctx, principal, id)
			return d.Agent, err
		},
		checkDocuments: func(agent.Agent, definition.Config, []string) error { return nil }, // the warm-up does that
		updateRows: func(tx *db.Tx, _ agent.Agent, c preparedEdit) error {
			err := requireAffectedRow(tx.Exec(ctx, `
				UPDATE drafts SET name = COALESCE($4, name), updated_at = $2, pending = pending | $5 WHERE id = $3 AND`+isActive,
				principal.User.ID, s.getNowMillis(), id, c.Name, int64(c.stale)))
			if err != nil {
				return err
			}
			rowCount, err := tx.Exec(ctx, `
				UPDATE drafts SET phase = 'warming', error = '', generation = generation + 1, holder = $2
				WHERE id = $1 AND (phase = 'error' OR $3)`, id, s.LeaseOwner, c.stale != 0)
			if err != nil {
				return err
			}
			rewarm = rowCount > 0
			edited, err = newOwnedScanner(principal)(tx.QueryRow(ctx, selectDrafts+` WHERE d.id = $1`, id))
			return err
		},
		afterCommit: func() {
			if rewarm {
				s.startWarmUp(edited)
			}
		},
		onApplied: func() error { return onApplied(edited) },
	})
}

// EditSaved changes an agent in the drive of principal. It fails if e adds documents and none of them can be read. It calls
// onApplied as EditDraft does.
func (s *Service) EditSaved(ctx context.Context, principal account.Principal, id string, e Edit, onApplied func(agent.Agent) error) error {
	var edited agent.Agent
	var reindex bool
	return s.editAgent(ctx, e, editTarget{
		findAgent: func() (agent.Agent, error) { return s.Agents.GetByID(ctx, principal.Home, id) },
		checkDocuments: func(a agent.Agent, c definition.Config, added []string) error {
			return s.Loader.CheckDocuments(ctx, a, c, added)
		},
		updateRows: func(tx *db.Tx, a agent.Agent, c preparedEdit) error {
			reindex = c.stale&Documents != 0
			if c.Enabled != nil {
				if err := s.Agents.SetDisabled(ctx, tx, a, !*c.Enabled); err != nil {
					return err
				}
			}
			err := s.Agents.Touch(ctx, tx, a, c.Name)
			if err == nil {
				edited, err = s.Agents.GetByIDInTx(ctx, tx, principal.Home, id)
			}
			return err
		},
		afterCommit: func() {},
		onApplied: func() error {
			if reindex { // a failure does not undo the edit, and the next turn indexes again
				if _, err := s.Loader.SyncDocuments(ctx, edited); ctx.Err() == nil {
					s.logFailure("index an edited agent", err)
				}
			}
			return onApplied(edited)
		},
	})
}

// editTarget is what differs between editing a draft and a saved agent.
type editTarget struct {
	findAgent      func() (agent.Agent, error)
	checkDocuments func(a agent.Agent, c definition.Config, added []string) error
	updateRows     func(*db.Tx, agent.Agent, preparedEdit) error
	afterCommit    func() // runs after updateRows commits, even if writing the files then failed

	onApplied func() error // runs after the files are written, with the lock still held
}

// editAgent changes nothing until all of e is validated and every upload has been received.
func (s *Service) editAgent(ctx context.Context, e Edit, target editTarget) error {
	loadAndValidate := func() (a agent.Agent, c preparedEdit, err error) {
		if a, err = target.findAgent(); err != nil {
			return a, c, err
		} else if a.IsReplica() && (e.Prompt != nil || e.Config != nil || len(e.Remove) > 0) {
			return a, c, agent.ErrReadOnly(a.Anchor.Path)
		}
		// Only an edit of agent.json requires the current one to be valid.
		b, err := s.Loader.LoadDefinition(a)
		if err != nil && (e.Config != nil || !s.Agents.GetDirectory(a).Exists()) {
			return a, c, err
		}
		if c, err = s.prepareEdit(ctx, a, b.Config, e); err == nil {
			err = c.preserveClaudeFiles(b)
		}
		return a, c, err
	}
	a, _, err := loadAndValidate()
	if err != nil && a.Anchor.ID != "" { // a concurrent save or discard can fail the check: repeat it under the lock
		unlock, lockErr := s.lockDirectory(ctx, a.Anchor.ID)
		if lockErr != nil {
			return lockErr
		}
		a, _, err = loadAndValidate()
		unlock()
	}
	if err != nil {
		return err
	}
	scratch, stagingName := s.Volume.Scratch(), s.LeaseOwner+"."+rand.Text()
	defer func() { s.logFailure("remove staged uploads", scratch.RemoveAll(stagingName)) }()
	staged, err := scratch.Sub(stagingName).SaveUploads(e.Uploads, s.MaxFileBytes)
	if err != nil {
		return err
	} else if a.IsReplica() && len(staged) > 0 {
		return agent.ErrReadOnly(a.Anchor.Path)
	}

	unlock, err := s.lockDirectory(ctx, a.Anchor.ID)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.finishEdit(ctx, a.Anchor.ID); err != nil {
		return err
	}
	a, c, err := loadAndValidate() // the uploads may have taken long
	if err != nil {
		return err
	}
	if err := s.applyEdit(ctx, a, c, target, scratch.Sub(stagingName), staged); err != nil {
		return err
	}
	return target.onApplied()
}

// applyEdit applies c atomically, even across a crash. New files are added beside the old ones, and validated there. One
// commit then records the edit, with the steps that rename those files to their final paths.
func (s *Service) applyEdit(ctx context.Context, a agent.Agent, c preparedEdit, target editTarget, stagingDir drive.Dir, staged []string) error {
	if err := s.reserveStorage(ctx, a, c, stagingDir); err != nil {
		return err
	}
	directory := s.Agents.GetDirectory(a)
	added, err := allocateNames(directory, staged)
	if err != nil {
		return err
	}
	revertSteps := editSteps{Remove: append(toKnowledgePaths(added), tempPromptFile, tempConfigFile)}
	if len(added) > 0 {
		c.stale |= Documents
		if err := s.DB.Write(ctx, func(tx *db.Tx) error { return revertSteps.storeSteps(ctx, tx, a.Anchor.ID) }); err != nil {
			return err
		}
	}
	movedCount, err := addDocuments(directory, stagingDir, staged, added)
	if err == nil && (len(added) > 0 || c.stale&Documents != 0 && len(c.remove) == 0) { // new files, or a new mode
		err = target.checkDocuments(a, c.config, added)
	}
	if err == nil {
		err = c.writeDefinition(directory, tempPromptFile, tempConfigFile)
	}
	commitSteps := c.buildSteps(staged, added)
	if err == nil {
		err = s.DB.Write(ctx, func(tx *db.Tx) error {
			if err := target.updateRows(tx, a, c); err != nil {
				return err
			} else if err := s.storeKeys(ctx, tx, a, c); err != nil {
				return err
			}
			return commitSteps.storeSteps(ctx, tx, a.Anchor.ID)
		})
	}
	if err != nil {
		revertSteps.Remove = slices.Delete(revertSteps.Remove, movedCount, len(added)) // another writer may have taken an unused name
		s.logFailure("revert a rejected edit", s.executeSteps(ctx, a, revertSteps))
		return err
	}
	defer target.afterCommit()
	return s.executeSteps(ctx, a, commitSteps)
}

// The temporary files that hold the new prompt and configuration until the edit commits.
var tempPromptFile, tempConfigFile = drive.GetTempName(definition.PromptFile), drive.GetTempName(definition.ConfigFile)

// buildSteps returns the steps that complete c. A renamed upload gets its requested name if c removes that file.
func (c preparedEdit) buildSteps(requested, added []string) editSteps {
	st := editSteps{Replace: map[string]string{}, Remove: toKnowledgePaths(c.remove)}
	if c.Prompt != nil {
		st.Replace[tempPromptFile] = definition.PromptFile
	}
	if c.Config != nil {
		st.Replace[tempConfigFile] = definition.ConfigFile
	}
	from := toKnowledgePaths(added)
	for i, to := range toKnowledgePaths(requested) {
		if slices.Contains(st.Remove, to) {
			st.Replace[from[i]] = to
			st.Remove = slices.DeleteFunc(st.Remove, func(name string) bool { return name == to })
		}
	}
	return st
}

// prepareEdit validates e against agent a and its current configuration, previous.
func (s *Service) prepareEdit(ctx context.Context, a agent.Agent, previous definition.Config, e Edit) (c preparedEdit, err error) {
	c = preparedEdit{Edit: e, config: previous}
	if e.Config != nil {
		if err := e.Config(&c.config); err != nil {
			return c, err
		}
		if err := s.Validator.CheckConfig(c.config); err != nil {
			return c, err
		}
	}
	if c.keys, err = s.computeChangedKeys(ctx, a, previous, c); err != nil {
		return c, err
	}
	if c.remove, err = resolveDocumentNames(s.Agents.GetDirectory(a), e.Remove); err != nil {
		return c, err
	}
	if previous.Model != c.config.Model {
		c.stale |= Tools
	}
	if len(c.keys) > 0 || !maps.EqualFunc(previous.MCPServers, c.config.MCPServers, isSameServer) {
		c.stale |= MCP
	}
	if len(c.remove) > 0 || s.Loader.NewIndexSpec(a, previous).Mode != s.Loader.NewIndexSpec(a, c.config).Mode {
		c.stale |= Documents
	}
	return c, nil
}

// preserveClaudeFiles keeps c from copying what previous read from CLAUDE.md or .mcp.json into a file that would override it.
func (c *preparedEdit) preserveClaudeFiles(previous definition.Definition) error {
	if previous.UsesClaudePrompt && c.Prompt != nil && *c.Prompt == previous.Prompt {
		c.Prompt = nil
	}
	c.omitsServers = previous.UsesMCPFile
	if previous.UsesMCPFile && !reflect.DeepEqual(previous.Config.MCPServers, c.config.MCPServers) {
		return apperr.Conflict.New("This agent's MCP servers are in %s. Edit them in that file.", definition.MCPFile)
	}
	return nil
}

// isSameServer ignores approvedTools, which does not affect the handshake.
func isSameServer(a, b definition.MCPServer) bool {
	a.ApprovedTools, b.ApprovedTools = nil, nil
	return reflect.DeepEqual(a, b)
}

func (s *Service) computeChangedKeys(ctx context.Context, a agent.Agent, previous definition.Config, c preparedEdit) (map[string]string, error) {
	if c.Keys == nil {
		return nil, nil
	}
	previousKeys, err := s.Agents.GetKeys(ctx, a.Anchor.ID, previous.MCPServers)
	if err != nil {
		return nil, err
	}
	usableKeys, err := s.Agents.GetKeys(ctx, a.Anchor.ID, c.config.MCPServers) // the keys whose server origin is unchanged
	if err != nil {
		return nil, err
	}
	keys := map[string]string{}
	for server := range previousKeys {
		keys[server] = ""
	}
	for server, key := range c.Keys {
		switch {
		case key == KeepKey && usableKeys[server] == "":
			return nil, apperr.Invalid.New("MCP server %q has no stored key for this address. Send the key itself.", server)
		case key == KeepKey || (key != "" && key == usableKeys[server]):
			delete(keys, server)
		case key != "":
			keys[server] = key
		}
	}
	return keys, nil
}

func (s *Service) storeKeys(ctx context.Context, tx *db.Tx, a agent.Agent, c preparedEdit) error {
	for server, key := range c.keys {
		if err := s.Agents.SetKey(ctx, tx, a.Anchor.ID, server, c.config.MCPServers[server].URL, key); err != nil {
			return err
		}
	}
	return nil
}

func (c preparedEdit) writeDefinition(directory drive.Dir, promptFile, configFile string) (err error) {
	if c.Prompt != nil {
		err = directory.WriteFile(promptFile, strings.NewReader(*c.Prompt))
	}
	if err != nil || c.Config == nil {
		return err
	}
	if c.omitsServers {
		c.config.MCPServers = nil
	}
	data, err := c.config.Encode()
	if err != nil {
		return err
	}
	return directory.WriteFile(configFile, bytes.NewReader(data))
}

// reserveStorage reserves the bytes by which edit c, with the uploads in stagingDir, grows agent a. An edit that has no
// uploads and adds no bytes needs no reservation, so documents can be removed while the workspace is over its quota.
func (s *Service) reserveStorage(ctx context.Context, a agent.Agent, c preparedEdit, stagingDir drive.Dir) error {
	directory, uploadBytes := s.Agents.GetDirectory(a), quota.MeasurePath(ctx, stagingDir, ".")
	growth := uploadBytes
	if c.Prompt != nil {
		growth += int64(len(*c.Prompt)) - quota.MeasurePath(ctx, directory, definition.PromptFile)
	}
	for _, name := range c.remove {
		growth -= quota.MeasurePath(ctx, directory, path.Join(definition.KnowledgeDir, name))
	}
	if uploadBytes == 0 && growth <= 0 {
		return nil
	}
	return s.Quota.Reserve(ctx, a.Workspace, growth)
}
