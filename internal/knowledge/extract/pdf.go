package extract

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"roost/internal/knowledge/extract/pdf"
	"roost/internal/platform/apperr"
)

func (e *Extractor) getPDFLimits() pdf.Limits {
	return pdf.Limits{Pages: e.cfg.MaxPages, Text: e.cfg.MaxUnpacked, Time: e.cfg.Timeout, Memory: e.cfg.MaxMemory}
}

func (e *Extractor) readPDF(ctx context.Context, data []byte) (*Document, error) {
	content, err := e.pdfs.Read(ctx, data, e.getPDFLimits())
	if err != nil {
		return nil, e.translatePDFError(err)
	}
	pages := content.Pages
	unread := findPageNumbers(pages, func(p pdf.Page) bool { return p.Scanned || p.Garbled })
	notes := buildMissingOCRNotes(pages)
	if len(unread) > 0 && findProgram(e.cfg.Tesseract) != "" {
		if unread, notes, err = e.runOCR(ctx, data, pages); err != nil {
			return nil, err
		}
	}
	damaged := findPageNumbers(pages, func(p pdf.Page) bool { return p.Damaged })
	if len(damaged) > 0 {
		notes = append(notes, "The PDF is damaged on "+formatPageList(damaged)+", which could not be read.")
	}

	doc := &Document{Format: "pdf", Pages: make([]Page, len(pages)), Notes: notes}
	hasText := false
	var tables pdfTableFormatter
	for i, page := range pages {
		pages[i].Text = normalizePDFText(page.Text)
		doc.Pages[i].Text = strings.TrimSpace(tables.formatPage(pages[i]) + "\n" + normalizePDFText(strings.Join(page.Fields, "\n")))
		_, awaitsOCR := slices.BinarySearch(unread, i+1)
		isOnlyLabel := awaitsOCR && len(doc.Pages[i].Text) <= pdf.MaxScanLabelLength
		hasText = hasText || doc.Pages[i].Text != "" && !isOnlyLabel || len(page.Fields) > 0
	}
	switch {
	case hasText:
		dehyphenate(doc.Pages)
		doc.Outline = buildPDFOutline(content)
		return doc, nil
	case len(unread) > 0 && findProgram(e.cfg.Tesseract) == "":
		// Not Invalid: the same file is readable once tesseract is installed.
		return nil, apperr.Unavailable.New("%s", strings.Join(notes, " "))
	case len(unread) > 0:
		return nil, e.translatePDFError(pdf.TooSlow)
	case len(damaged) > 0:
		return nil, e.translatePDFError(pdf.Corrupt)
	}
	return nil, apperr.Invalid.New("%s", strings.Join(append([]string{
		"The PDF holds no text: its pages are blank, or pictures with no legible words.",
	}, notes...), " "))
}

func findPageNumbers[P any](pages []P, match func(P) bool) (numbers []int) {
	for i, page := range pages {
		if match(page) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// translatePDFError converts a pdf.Rejection into a user-facing error.
func (e *Extractor) translatePDFError(err error) error {
	rejection, _ := errors.AsType[pdf.Rejection](err)
	switch rejection {
	case pdf.Corrupt:
		return apperr.Invalid.New("The PDF is corrupt or cut short. Export or download it again.")
	case pdf.Locked:
		return apperr.Invalid.New("The PDF needs a password to open. Save a copy without the password and upload that.")
	case pdf.Protected:
		return apperr.Invalid.New("The PDF is encrypted with a certificate or DRM. Upload an unprotected copy.")
	case pdf.TooManyPages:
		return e.newPageLimitError()
	case pdf.TooMuchText:
		return e.newTextLimitError()
	case pdf.TooSlow:
		return apperr.TooLarge.New("The PDF takes more than %s to read. Split it, or raise ROOST_PARSE_TIMEOUT.",
			e.cfg.Timeout)
	case pdf.TooMuchMemory:
		return apperr.TooLarge.New("The PDF needs more than %d bytes of memory to read. Split it, or raise "+
			"ROOST_PARSE_MEMORY.", e.cfg.MaxMemory)
	}
	return fmt.Errorf("read PDF: %w", err)
}

// formatPageList writes ascending page numbers as "page 2" or "pages 2, 5–7".
func formatPageList(numbers []int) string {
	if len(numbers) == 1 {
		return "page " + strconv.Itoa(numbers[0])
	}
	var runs []string
	for i := 0; i < len(numbers); i++ {
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		run := strconv.Itoa(first)
		if numbers[i] > first {
			run += "–" + strconv.Itoa(numbers[i])
		}
		runs = append(runs, run)
	}
	return "pages " + strings.Join(runs, ", ")
}
