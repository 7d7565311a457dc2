package memories

import (
	"context"
	"errors"
	"fmt"

	"roost/internal/memory"
	"roost/internal/tool"
)

// Turn is the turn that the tools serve.
type Turn struct {
	SessionID   string
	Question    string // as the user typed it
	GetExposure func() tool.Exposure
}

// approvalPolicy keeps untrusted text from changing memory without the user's consent.
type approvalPolicy struct {
	Turn
	store *memory.Store
	scope memory.Scope
}

// buildRememberPrompt requires approval, after untrusted input, for a note that replaces another or is not a quotation.
func (p approvalPolicy) buildRememberPrompt(args rememberArgs) string {
	oldNote, replaces := p.describeNote(args.Replaces)
	switch {
	case !replaces && isQuotation(p.Question, args.Content), !p.GetExposure().Untrusted:
		return ""
	case replaces:
		return fmt.Sprintf("Replace the note %s with this, as something that you said? %q", oldNote, args.Content)
	}
	return fmt.Sprintf("Remember this as something that you said? %q", args.Content)
}

// buildForgetPrompt requires approval to delete a note after untrusted input.
func (p approvalPolicy) buildForgetPrompt(args forgetArgs) string {
	note, exists := p.describeNote(args.ID)
	if !exists || !p.GetExposure().Untrusted {
		return ""
	}
	return "Permanently delete this note from memory? " + note
}

// describeNote returns the quoted content of note id, so that a change to the note invalidates an approval. If the lookup
// fails, it assumes that the note exists and returns the quoted id.
func (p approvalPolicy) describeNote(id string) (description string, exists bool) {
	if id == "" {
		return "", false
	}
	note, err := p.store.GetObservation(context.Background(), p.scope, id) // Approval has no context
	if err != nil {
		return fmt.Sprintf("%q", id), !errors.Is(err, memory.ErrNotFound)
	}
	return fmt.Sprintf("%q", note.Content), true
}
