package pdf

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"golang.org/x/sync/errgroup"
)

// pagesPerInstance is the minimum page count that justifies opening another instance.
const pagesPerInstance = 8

// document is the PDF that a child has open.
type document struct {
	engine    pdfium.Pool
	data      []byte
	instances [maxInstances]*pdfInstance // opened on first use
	pageCount int
	nextPage  atomic.Int64 // index of the first page that no instance has claimed
}

// handleRequest runs one time slice. Every instance finishes the page that it claimed, so the pages are consecutive.
func (d *document) handleRequest(req request) (reply, error) {
	if req.Render != 0 {
		return d.renderBitmap(req)
	}
	if err := d.openInstance(0); err != nil {
		return reply{}, err
	}
	d.pageCount = d.instances[0].pageCount
	if d.pageCount > req.Limits.Pages {
		return reply{}, TooManyPages
	}
	pages := make([]Page, d.pageCount-req.First)
	d.nextPage.Store(int64(req.First))
	deadline := time.Now().Add(req.TimeSlice)

	var bookmarks []Bookmark
	var hasBookmarks atomic.Bool
	var group errgroup.Group
	for i := range min(req.Concurrency, 1+len(pages)/pagesPerInstance) {
		group.Go(func() (err error) {
			if err := d.openInstance(i); err != nil {
				return err
			}
			if i == 0 && req.First == 0 && !req.Limits.NoBookmarks {
				if bookmarks, err = d.instances[0].readBookmarks(); err != nil {
					return Corrupt
				}
				hasBookmarks.Store(len(bookmarks) > 0)
			}
			for {
				index := int(d.nextPage.Add(1)) - 1
				if index >= d.pageCount {
					return nil
				}
				pages[index-req.First], err = d.instances[i].readPage(index, req.Styled && !hasBookmarks.Load())
				if err != nil {
					return Corrupt // PDFium trapped, and its state is lost
				}
				if time.Now().After(deadline) {
					return nil
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return reply{}, err
	}
	return reply{Total: d.pageCount, Pages: pages[:min(int(d.nextPage.Load()), d.pageCount)-req.First], Bookmarks: bookmarks}, nil
}

// closeInstances kills each instance, which is faster than closing its pages, and leaves no state for the next file.
func (d *document) closeInstances() {
	for _, l := range d.instances {
		if l != nil {
			_ = l.pdfium.Kill() // fails only if it was already killed
			l.file.Reset(nil)   // the library retains the reader of a killed instance
		}
	}
	d.data, d.instances = nil, [maxInstances]*pdfInstance{}
}

func (d *document) openInstance(i int) error {
	if d.instances[i] != nil {
		return nil
	}
	instance, err := d.engine.GetInstanceWithContext(context.Background())
	if err != nil {
		return err
	}
	// With a reader, the instances share one copy of the file.
	file := bytes.NewReader(d.data)
	opened, err := instance.OpenDocument(&requests.OpenDocument{FileReader: file, FileReaderSize: file.Size()})
	switch {
	case errors.Is(err, pdfiumerrors.ErrPassword):
		return Locked
	case errors.Is(err, pdfiumerrors.ErrSecurity):
		return Protected
	case err != nil:
		return Corrupt
	}
	count, err := instance.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil || count.PageCount <= 0 {
		return Corrupt
	}
	form, err := instance.FPDF_GetFormType(&requests.FPDF_GetFormType{Document: opened.Document})
	if err != nil {
		return Corrupt
	}
	exports, err := newExports(instance)
	if err != nil {
		return err
	}
	d.instances[i] = &pdfInstance{
		pdfium: instance, exports: exports, file: file, document: opened.Document, pageCount: count.PageCount,
		isForm: form.FormType != enums.FPDF_FORMTYPE_NONE,
	}
	return nil
}
