package extract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"roost/internal/knowledge/extract/ocr"
	"roost/internal/knowledge/extract/pdf"
	"roost/internal/platform/apperr"
)

const installOCRSuggestion = "install tesseract on the server (the Debian package is tesseract-ocr)."

// pageRecognition is the outcome of OCR on one page.
type pageRecognition struct {
	ocr.Result
	rejection pdf.Rejection // pdf.TooSlow if the time ran out, or the reason that the page cannot be rendered
}

// recognizePages runs OCR on each page of data whose entry in modes is not zero, and returns an outcome per entry. The
// time budget is the parse timeout multiplied by the concurrency.
func (e *Extractor) recognizePages(ctx context.Context, data []byte, modes []pdf.RenderMode) ([]pageRecognition, error) {
	engine := ocr.Engine{Program: findProgram(e.cfg.Tesseract), Languages: cmp.Or(e.cfg.OCRLanguages, "eng"), FormatTable: formatScannedTable}
	numbers := findPageNumbers(modes, func(mode pdf.RenderMode) bool { return mode != 0 })
	concurrency := min(len(numbers), e.pdfs.Size())
	var totalElapsed atomic.Int64 // nanoseconds
	results := make([]pageRecognition, len(modes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, number := range numbers {
		group.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil { // one image must not crash the server
					err = fmt.Errorf("extract: OCR panicked: %v", cause)
				}
			}()
			limits, result := e.getPDFLimits(), &results[number-1]
			if limits.Time -= time.Duration(totalElapsed.Load() / int64(concurrency)); limits.Time <= 0 {
				result.rejection = pdf.TooSlow
				return nil
			}
			recognize := func(ctx context.Context, bitmap ocr.Bitmap) (err error) {
				if modes[number-1] != pdf.RenderPicture || ocr.HasText(bitmap.Pixels) {
					result.Result, err = engine.Recognize(ctx, bitmap)
				}
				return err
			}
			elapsed, err := e.pdfs.RenderPage(ctx, data, number, modes[number-1], limits, recognize)
			totalElapsed.Add(int64(elapsed))
			if errors.As(err, &result.rejection) {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	if errors.Is(err, ocr.ErrMissingLanguage) {
		return nil, apperr.Unavailable.New("The file needs OCR, and tesseract lacks a language of %q. Install its "+
			"language data on the server, or change ROOST_OCR_LANGUAGES.", engine.Languages)
	}
	return results, err
}

// runOCR adds the recognized text to the scanned and garbled pages. It returns the numbers of those that timed out.
func (e *Extractor) runOCR(ctx context.Context, data []byte, pages []pdf.Page) (timedOut []int, notes []string, err error) {
	modes := make([]pdf.RenderMode, len(pages))
	for i, page := range pages {
		if page.Garbled {
			modes[i] = pdf.RenderAll
		} else if page.Scanned {
			modes[i] = pdf.RenderWithoutText
		}
	}
	results, err := e.recognizePages(ctx, data, modes)
	if err != nil {
		return nil, nil, err
	}
	var empty []int
	for i, result := range results {
		switch page := &pages[i]; {
		case result.rejection == pdf.TooSlow:
			timedOut = append(timedOut, i+1)
		case result.rejection != "":
			page.Damaged = true
		case result.Text != "":
			addRecognizedText(page, result.Text)
		case modes[i] != 0 && page.Text == "" && !result.IsIncomplete:
			empty = append(empty, i+1)
		}
	}
	return timedOut, e.buildOCRNotes(results, empty, formatPageList), nil
}

// addRecognizedText joins text and the page's text layer, the longer first, without the lines that the layer has.
func addRecognizedText(page *pdf.Page, text string) {
	const minDuplicateBytes = 12 // a shorter line may occur in the layer by chance
	layer := collapseWhitespace(page.Text)
	var added strings.Builder
	for line := range strings.Lines(text) {
		if content := strings.TrimSpace(line); len(content) < minDuplicateBytes || !strings.Contains(layer, content) {
			added.WriteString(line)
		}
	}
	if text = markLineEndHyphens(added.String()); len(text) > len(layer) {
		page.Text, page.Styles, page.Tables = text+"\n\n"+page.Text, nil, nil
		return
	}
	page.Text += "\n\n" + text
	if page.Styles != nil {
		page.Styles = append(page.Styles, make([]pdf.Style, 2+strings.Count(text, "\n"))...)
	}
}

var lineEndHyphenPattern = regexp.MustCompile(`(\pL)-\n(\pL)`)

// markLineEndHyphens prepares recognized text for dehyphenate. A hyphen beside a digit is a sign or a range, and stays.
func markLineEndHyphens(text string) string {
	return lineEndHyphenPattern.ReplaceAllString(text, "${1}"+lineEndHyphen+"${2}")
}

// buildOCRNotes returns the notes on results. empty lists the pages with no words, and describePages names pages.
func (e *Extractor) buildOCRNotes(results []pageRecognition, empty []int, describePages func([]int) string) (notes []string) {
	addNote := func(numbers []int, before, after string) {
		if len(numbers) > 0 {
			notes = append(notes, before+describePages(numbers)+after)
		}
	}
	suggestion := fmt.Sprintf(" Use a clearer scan or, if its language is not %q, set ROOST_OCR_LANGUAGES.",
		cmp.Or(e.cfg.OCRLanguages, "eng"))
	addNote(findPageNumbers(results, func(r pageRecognition) bool { return r.rejection == pdf.TooSlow }),
		fmt.Sprintf("OCR used up its %s before it had read ", e.cfg.Timeout), ". Split the file, or raise ROOST_PARSE_TIMEOUT.")
	addNote(empty, "OCR found no words on ", ".")
	addNote(findPageNumbers(results, func(r pageRecognition) bool { return r.IsIncomplete }),
		"OCR left out illegible text on ", "."+suggestion)
	addNote(findPageNumbers(results, func(r pageRecognition) bool { return r.HasLowConfidence }),
		"OCR has low confidence on ", ", so words may be misread."+suggestion)
	addNote(findPageNumbers(results, func(r pageRecognition) bool { return r.HasUncertainNumber }),
		"OCR may have misread the numbers marked "+ocr.UncertainMark+" on ", ". Check them against the original.")
	return notes
}

// buildMissingOCRNotes returns the notes for a server without tesseract.
func buildMissingOCRNotes(pages []pdf.Page) (notes []string) {
	const suggestion = " To read such pages, " + installOCRSuggestion
	if scans := findPageNumbers(pages, func(p pdf.Page) bool { return p.Scanned }); len(scans) > 0 {
		notes = append(notes, "There is a scan or picture with no text layer on "+formatPageList(scans)+"."+suggestion)
	}
	if garbled := findPageNumbers(pages, func(p pdf.Page) bool { return p.Garbled }); len(garbled) > 0 {
		notes = append(notes, "The text on "+formatPageList(garbled)+" is left out, since its font has no Unicode map."+suggestion)
	}
	return notes
}
