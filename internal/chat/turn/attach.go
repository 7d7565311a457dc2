package turn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"roost/internal/chat/loop"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/tool"
	"roost/internal/tool/documents"
	"roost/internal/tool/filetools"
	"roost/internal/workspace/quota"
)

const (
	maxAttachments = 20 // per message
	// Limits that every provider accepts: Anthropic allows 5 MB per base64 image, and Gemini 20 MB per request.
	maxImageBytes, maxRequestImageBytes = tool.MaxImageBytes, 14_000_000
)

// GetWorkDir returns a session's private directory, which is created with its first file.
func GetWorkDir(volume drive.Volume, anchorID, sessionID string) drive.Dir {
	return volume.Work().Sub(path.Join(anchorID, sessionID))
}

// AttachmentStore stores uploads in their session's work directory.
type AttachmentStore struct {
	Volume       drive.Volume
	Sessions     *session.Store
	Quota        *quota.Tracker
	LeaseOwner   string // this server's lease
	MaxFileBytes int64  // per attachment
}

// storeUploads adds uploads to input.Attachments, and sets address to their session's id. It creates the session only after
// all of them have been received.
func (s *AttachmentStore) storeUploads(ctx context.Context, address *session.Address, input *session.Input, uploads drive.Uploads) (err error) {
	scratch, name := s.Volume.Scratch(), s.LeaseOwner+"."+rand.Text()
	defer func() { err = errors.Join(err, scratch.RemoveAll(name)) }()
	staged, err := scratch.Sub(name).SaveUploads(uploads, s.MaxFileBytes)
	if err != nil || len(staged) == 0 {
		return err
	}
	if len(staged) > maxAttachments {
		return apperr.TooLarge.New("A message takes at most %d attachments.", maxAttachments)
	}
	if err := s.Quota.Reserve(ctx, address.Agent.Workspace, quota.MeasurePath(ctx, scratch, name)); err != nil {
		if isRepeat(ctx, s.Sessions, *address, input.RequestID) { // its files are already stored
			return nil
		}
		return err
	}
	if err := s.Sessions.Start(ctx, address, input.Text); err != nil {
		return err
	}
	if seq, err := s.Sessions.FindInputSeq(ctx, address.Name, input.RequestID); err != nil || seq > 0 {
		return err
	}
	workDir, namer := GetWorkDir(s.Volume, address.Agent.Anchor.ID, address.Name), drive.Namer{}
	if err := workDir.EnsureExists(); err != nil {
		return err
	}
	for _, file := range staged {
		storedName, err := namer.AllocateName(file, func(unusedName string) error { return scratch.Sub(name).Move(file, workDir, unusedName) })
		if err != nil {
			return err
		}
		info, err := workDir.Stat(storedName)
		if err != nil {
			return err
		}
		input.Attachments = append(input.Attachments, session.Attachment{Name: storedName, Size: info.Size()})
	}
	return nil
}

// attachmentContext is the prompt text and sources for a message's attachments.
type attachmentContext struct {
	text    string
	sources []search.Passage
}

// readAttachments quotes the documents attached to the message of c, and describes the status of every other file. Text past maxTokens is
// left for read_file or, if c asks for a summary and summarizer is not nil, summarized.
func (p *Planner) readAttachments(
	ctx context.Context, workDir drive.Dir, c loop.Conversation, maxTokens int, summarizer *documents.Summarizer,
) (a attachmentContext, err error) {
	var lines []string
	shouldSummarize := summarizer != nil && len(c.Attachments) > 0 && !c.IsMessageSent() && documents.IsSummaryRequest(c.Question)
	for _, file := range c.Attachments {
		line := fmt.Sprintf("The user attached %q, at %s.", file.Name, path.Join(filetools.WorkPath, file.Name))
		data, ok := readUnmodified(workDir, file)
		if !ok {
			lines = append(lines, line+" It has since been changed or removed.")
			continue
		}
		if isImage(data) {
			if len(data) > maxImageBytes {
				line += fmt.Sprintf(" You cannot see it, since an image may have at most %d bytes. Tell the user.", maxImageBytes)
			}
			lines = append(lines, line)
			continue
		}
		doc, err := p.Extractor.Extract(ctx, file.Name, data)
		if apperr.KindOf(err) != "" {
			lines = append(lines, line+" It cannot be read. "+err.Error())
			continue
		} else if err != nil {
			return a, err
		}
		pages := make([]search.Passage, len(doc.Pages))
		for i, page := range doc.Pages {
			pages[i] = search.Passage{
				Filename: file.Name, Page: i + 1, Locator: page.Locator, ChunkID: fmt.Sprintf("attachment:%s:%d", file.Name, i+1), Text: page.Text,
			}
		}
		if !shouldSummarize {
			var completeCount int
			if pages, completeCount = documents.FitPassages(pages, maxTokens); completeCount < len(doc.Pages) {
				line += fmt.Sprintf(" Only %d of its %d pages are quoted in full; read on with read_file.", completeCount, len(doc.Pages))
			}
			maxTokens -= llm.EstimateTokens(documents.RenderPassages(pages))
		}
		a.sources = append(a.sources, pages...)
		lines = append(lines, strings.Join(append([]string{line}, doc.Notes...), " "))
	}
	excerpt := documents.Excerpt{Sources: a.sources}
	if shouldSummarize {
		excerpt, err = summarizer.QuoteOrSummarize(ctx, a.sources, maxTokens)
	} else {
		excerpt.Text = documents.RenderPassages(a.sources)
	}
	return attachmentContext{joinParagraphs(strings.Join(lines, "\n"), excerpt.Text), excerpt.Sources}, err
}

// readUnmodified reads file only if it is still a regular file of its uploaded size. A shell command may have replaced it,
// or be doing so concurrently.
func readUnmodified(workDir drive.Dir, file session.Attachment) (data []byte, ok bool) {
	f, err := workDir.Open(file.Name)
	if err != nil {
		return nil, false
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() != file.Size {
		return nil, false
	}
	data = make([]byte, file.Size)
	_, err = io.ReadFull(f, data)
	return data, err == nil
}

func isImage(data []byte) bool { return slices.Contains(tool.ImageTypes, http.DetectContentType(data)) }

// loadImages adds the question's images to plan, then those of earlier questions, newest first, up to maxRequestImageBytes.
func loadImages(plan *loop.Plan, workDir drive.Dir, files []session.Attachment) {
	remainingBytes := int64(maxRequestImageBytes)
	readImages := func(files []session.Attachment) (images []llm.Image) {
		for _, file := range files {
			if file.Size > min(maxImageBytes, remainingBytes) {
				continue
			}
			if data, ok := readUnmodified(workDir, file); ok && isImage(data) {
				images, remainingBytes = append(images, llm.Image{MediaType: http.DetectContentType(data), Data: data}), remainingBytes-file.Size
			}
		}
		return images
	}
	plan.Images = readImages(files)
	plan.LoadImages = func(files []session.Attachment) []llm.Image {
		remainingBytes = maxRequestImageBytes // the loop bounds the images of tool results
		return readImages(files)
	}
	for i, x := range slices.Backward(plan.History) {
		plan.History[i].SetImages(readImages(x.Attachments))
	}
}
