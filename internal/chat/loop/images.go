package loop

import (
	"slices"

	"roost/internal/llm"
	"roost/internal/session"
	"roost/internal/tool"
)

// maxResultImageBytes bounds the images in the tool results of one request. Gemini accepts 20 MB per request.
const maxResultImageBytes = 8_000_000

// removeImages returns e without the images of its tool result. Events never carry them: only the exchange that made the
// call shows them to the model, and they are stored as the event's Attachments.
func removeImages(e session.Event) session.Event {
	if e.Tool != nil && len(e.Tool.Images) > 0 {
		result := *e.Tool
		result.Images = nil
		e.Tool, e.HasImages = &result, true
	}
	return e
}

// restoreResultImages reloads the images of the current exchange, when a turn continues it after an approval.
func (l *loop) restoreResultImages() {
	if l.plan.LoadImages == nil {
		return
	}
	for _, source := range l.current.imageSources[max(0, len(l.current.imageSources)-tool.MaxImages):] {
		l.current.messages[source.messageIndex].Results[source.resultIndex].Images = l.plan.LoadImages(source.files)
	}
	l.current.dropOlderImages()
}

// imageSource locates a stored tool result that had images, and the files that hold them.
type imageSource struct {
	messageIndex, resultIndex int
	files                     []session.Attachment
}

// dropOlderImages retains the newest result images within tool.MaxImages and maxResultImageBytes. The text of a result
// still names the files of its other images.
func (x *Exchange) dropOlderImages() {
	imageCount, byteCount := 0, 0
	for _, m := range slices.Backward(x.messages) {
		for i, result := range slices.Backward(m.Results) {
			if len(result.Images) > 0 {
				m.Results[i].Images = slices.DeleteFunc(slices.Clone(result.Images), func(image llm.Image) bool {
					imageCount, byteCount = imageCount+1, byteCount+len(image.Data)
					return imageCount > tool.MaxImages || byteCount > maxResultImageBytes
				})
			}
		}
	}
}
