package loop

import (
	"context"
	"slices"

	"roost/internal/session"
	"roost/internal/tool"
)

// GetExposure returns what the session's model was given before the current step's calls. Only a tool's Approval and Run
// may call it. The first call of a turn reads the session's earlier turns.
func (c Conversation) GetExposure() tool.Exposure {
	l := c.loop
	earlier := l.getEarlierExposure()
	return tool.Exposure{
		Private:     earlier.Private || l.exposure.Private,
		Untrusted:   earlier.Untrusted || l.exposure.Untrusted,
		UserTexts:   slices.Concat([]string{l.current.Question}, l.plan.ClientUserTexts, earlier.UserTexts),
		TrustedURLs: slices.Concat(l.exposure.TrustedURLs, earlier.TrustedURLs),
	}
}

// loadEarlierExposure combines the exposure of all the session's earlier turns. Those outside the model's context count
// too, since later answers and summaries can repeat what they contained. Unknown exposure counts as private and untrusted.
func (l *loop) loadEarlierExposure(ctx context.Context) (exposure tool.Exposure) {
	rows, err := l.Sessions.ListTurnBoundaries(ctx, l.turn.Turn)
	if err != nil {
		if ctx.Err() == nil {
			l.Log.WarnContext(ctx, "could not load a session's exposure", "session", l.turn.SessionID, "error", err)
		}
		return tool.Exposure{Private: true, Untrusted: true}
	}
	for _, row := range rows {
		e := row.Event
		if e.Type == session.User {
			exposure.UserTexts = append(exposure.UserTexts, e.Text)
		}
		if e.Exposure != nil {
			exposure.Private = exposure.Private || e.Exposure.Private
			exposure.Untrusted = exposure.Untrusted || e.Exposure.Untrusted
			exposure.TrustedURLs = append(exposure.TrustedURLs, e.Exposure.TrustedURLs...)
		} else if e.Type.IsTerminal() || len(e.Attachments) > 0 {
			exposure.Private, exposure.Untrusted = true, true
		}
	}
	return exposure
}

func (l *loop) recordPlanExposure() {
	hasDocuments := len(l.plan.Sources) > 0 || len(l.current.Attachments) > 0
	l.exposure.Private = l.exposure.Private || l.plan.Private || hasDocuments
	l.exposure.Untrusted = l.exposure.Untrusted || l.plan.Untrusted || hasDocuments || l.plan.getStoredMessage() != l.current.Question
}
