package files

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

type appKey struct{}

// WithApp attributes the writes made with the returned context to app, unless app is nil. An app may write data, but
// nothing that would escalate its scopes: neither agent definitions nor another app's code.
func WithApp(ctx context.Context, app *account.App) context.Context {
	return context.WithValue(ctx, appKey{}, app)
}

// checkAppRead returns an apperr.Forbidden if ctx belongs to an app and name is a credential file.
func checkAppRead(ctx context.Context, name string) error {
	if app, _ := ctx.Value(appKey{}).(*account.App); app != nil {
		return HideCredentials.Check(name)
	}
	return nil
}

// checkAppWrite authorizes an app's write of the tree at root in d, to or from the drive paths in paths. If root does not
// exist, as for a file that is not stored yet, only paths are checked.
func (s *Service) checkAppWrite(ctx context.Context, ws account.Workspace, d drive.Dir, root string, paths ...string) error {
	app, _ := ctx.Value(appKey{}).(*account.App)
	if app == nil {
		return nil
	}
	otherApps, err := s.Agents.ListAppDirectories(ctx, ws, app.ID)
	if err != nil {
		return err
	}
	authorized := map[string]bool{} // by agent path
	imports := definition.NewImportIndex(s.Volume.Drive(ws.Slug))
	checkEntry := func(name string, _ fs.FileInfo) error {
		for _, basePath := range paths {
			target := path.Join(basePath, name[len(root):])
			if err := checkAppPath(target, otherApps, imports); err != nil {
				return err
			}
			if agentPath, ok := findAnswerOwner(target); ok && !authorized[agentPath] {
				if err := s.OnAnswerWrite.Publish(ctx, AnswerWrite{ws, app.ID, agentPath}); err != nil {
					return err
				}
				authorized[agentPath] = true
			}
		}
		return nil
	}
	p, err := statLocation(d, root)
	if err != nil {
		return err
	} else if p.Info == nil {
		return checkEntry(root, nil)
	}
	return walkTree(ctx, d, p, checkEntry)
}

// findAnswerOwner returns the directory whose agent would read the drive path name as an onboarding answer, if any.
func findAnswerOwner(name string) (agentPath string, ok bool) {
	for directory := path.Dir(name); directory != "."; directory = path.Dir(directory) {
		if strings.HasSuffix(drive.FoldPath(directory), "/"+definition.LocalDir) {
			return path.Dir(path.Dir(directory)), definition.IsAnswerPath(name[len(directory)+1:])
		}
	}
	return "", false
}

// checkAppPath checks name in any directory, since any directory may become an agent later.
func checkAppPath(name string, otherApps []string, imports definition.ImportIndex) error {
	if drive.IsPrivate(name) {
		return apperr.Forbidden.New("An app cannot change %q, which is a credential file or directory.", name)
	}
	folded := drive.FoldPath(name)
	hasSegment := func(part string) bool { return strings.Contains("/"+folded+"/", "/"+drive.FoldPath(part)+"/") }
	if slices.ContainsFunc(definition.InstructionPaths, hasSegment) || imports.Contains(name) {
		return apperr.Forbidden.New("An app cannot change %q, which defines an agent. It can save settings in %s.", name, definition.LocalDir)
	}
	for _, appDirectory := range otherApps {
		// An app's copy never contains .agents.
		if appDirectory = drive.FoldPath(appDirectory); drive.IsWithin(folded, appDirectory) && !drive.IsWithin(folded, appDirectory+"/.agents") {
			return apperr.Forbidden.New("An app cannot change %q, which belongs to another app.", name)
		}
	}
	return nil
}

// AnswerWrite is a change by the app AppID to an onboarding answer of the directory AgentPath.
type AnswerWrite struct {
	Workspace        account.Workspace
	AppID, AgentPath string
}
