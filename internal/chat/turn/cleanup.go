package turn

import (
	"context"
	"path"

	"roost/internal/chat/loop"
	"roost/internal/memory"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/tool/mcp"
	"roost/internal/tool/tables"
	"roost/internal/workspace/loader"
)

// TopicAgentReleased is published with the anchor id of an agent that is being deleted.
const TopicAgentReleased db.Topic = "anchor-released"

// Cleaner stops the turns of sessions and agents that are being deleted, and removes their state.
type Cleaner struct {
	DB       *db.DB
	Volume   drive.Volume
	Sessions *session.Store
	Runner   *loop.Runner
	Memory   *memory.Store
	Loader   *loader.Loader
	MCP      *mcp.Pool
	Tables   *tables.Attachments
}

// DeleteSession stops the turns of s, and deletes it with its files and the memories derived from it.
func (c *Cleaner) DeleteSession(ctx context.Context, owner session.Owner, s session.Session) error {
	ctx = context.WithoutCancel(ctx)
	if err := c.Runner.InterruptSession(ctx, s.ID); err != nil {
		return err
	}
	if err := c.Volume.Work().RemoveAll(path.Join(s.AnchorID, s.ID)); err != nil {
		return err
	}
	c.Tables.Evict(s.AnchorID, s.ID)
	defer c.Memory.Evict(s.AnchorID)
	if err := c.Memory.DeleteSessionObservations(ctx, s.AnchorID, s.ID); err != nil {
		return err
	}
	return c.Sessions.Delete(ctx, owner, s.ID)
}

// ReleaseAgent stops the turns of anchorID, and evicts it from every server's caches.
func (c *Cleaner) ReleaseAgent(ctx context.Context, anchorID string) error {
	if err := c.Runner.InterruptAnchor(ctx, anchorID); err != nil {
		return err
	}
	c.DB.Publish(TopicAgentReleased, anchorID)
	c.Memory.Evict(anchorID)
	c.EvictAgent(anchorID)
	return nil
}

// EvictAgent removes the definition, the indexes, the tables and the MCP connections of anchorID from this server's caches.
func (c *Cleaner) EvictAgent(anchorID string) {
	c.Loader.Evict(anchorID)
	c.Tables.Evict(anchorID, "")
	c.MCP.CloseOwner(anchorID)
}
