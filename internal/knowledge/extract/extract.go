package extract

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"roost/internal/knowledge/extract/libreoffice"
	"roost/internal/knowledge/extract/pdf"
	"roost/internal/platform/apperr"
	"roost/internal/platform/sandbox"
)

// Version changes whenever the same bytes would give different text. Extractor.GetVersion includes it.
const Version = "3"

// Config holds an Extractor's settings. A zero field means its default.
type Config struct {
	CacheDir    string        // caches the compiled PDF engine between runs; default: under os.UserCacheDir
	MaxPages    int           // ROOST_MAX_PAGES: pages or sections of one document; default 10,000
	MaxUnpacked int64         // ROOST_MAX_UNPACKED_BYTES: the text of one document; default 512 MiB
	Timeout     time.Duration // ROOST_PARSE_TIMEOUT: one document's parse, excluding queue time; default 120 s
	MaxMemory   int64         // ROOST_PARSE_MEMORY: one document's parse; default 1 GiB

	Tesseract    string // the name or path of the OCR program, resolved by findProgram at each use; default: no OCR
	OCRLanguages string // ROOST_OCR_LANGUAGES: tesseract language codes, such as "eng+deu"; default "eng"

	LibreOffice string         // the name or path of soffice, resolved like Tesseract; default: legacy formats are rejected
	Sandbox     sandbox.Config // of LibreOffice; Config.MaxMemory replaces its MaxMemory
}

// Extractor reads documents. It is safe for concurrent use.
type Extractor struct {
	cfg       Config
	pdfs      *pdf.Pool
	converter *libreoffice.Converter
	budget    *budget // shared by the parsers in this process
}

// New returns an Extractor. It starts nothing until a PDF is expected.
func New(cfg Config) *Extractor {
	cfg.MaxPages = cmp.Or(cfg.MaxPages, 10_000)
	cfg.MaxUnpacked = cmp.Or(cfg.MaxUnpacked, 512<<20)
	cfg.Timeout = cmp.Or(cfg.Timeout, 120*time.Second)
	cfg.MaxMemory = cmp.Or(cfg.MaxMemory, 1<<30)
	cfg.Sandbox.MaxMemory = cfg.MaxMemory
	converter := libreoffice.NewConverter(libreoffice.Config{Sandbox: cfg.Sandbox, Timeout: cfg.Timeout, MaxOutputBytes: cfg.MaxUnpacked})
	return &Extractor{cfg: cfg, converter: converter, pdfs: pdf.NewPool(cfg.CacheDir), budget: newBudget(cfg.MaxMemory)}
}

// ServeIfChild must be the first call in main, and in the TestMain of any package whose tests read a PDF.
// In a child that an Extractor started, it parses PDFs and exits. Anywhere else it returns at once.
func ServeIfChild() { pdf.ServeIfChild() }

// Prepare compiles the PDF engine into the cache directory, unless it is already cached, so that the first PDF does not
// wait for compilation. Concurrent extractions share the same compilation.
func (e *Extractor) Prepare(ctx context.Context) error { return e.pdfs.Prepare(ctx) }

// Prewarm starts a worker ahead of an expected PDF. It never blocks.
func (e *Extractor) Prewarm() { e.pdfs.Prewarm() }

// Close kills the workers and waits for them. Extractions of PDFs fail from then on.
func (e *Extractor) Close() { e.pdfs.Close() }

// Extract returns the text of a file, which is never empty. data determines the format; name only distinguishes the text
// formats. An unreadable file yields apperr.Invalid or apperr.TooLarge, with a message that omits name. Any other error is
// internal or apperr.Unavailable, and may be retried.
func (e *Extractor) Extract(ctx context.Context, name string, data []byte) (*Document, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if isPDF(data) {
		return e.readPDF(ctx, data)
	} else if isImage(data) {
		return e.readImage(ctx, data)
	}
	if int64(len(data)) > e.cfg.MaxUnpacked {
		return nil, e.newTextLimitError()
	}
	extension := strings.ToLower(path.Ext(name))
	doc, err := e.parseInProcess(ctx, extension, data)
	if err != nil {
		return nil, err
	}
	if extension == ".pdf" {
		doc.Notes = append(doc.Notes, "The file is named as a PDF but is not one, so it was read as "+doc.Format+".")
	}
	return doc, nil
}

// isPDF accepts a header after leading bytes, as PDF readers do, but only with a trailer: text may quote a header.
func isPDF(data []byte) bool {
	const window = 1024
	head, tail := data[:min(window, len(data))], data[max(0, len(data)-window):]
	before, _, found := bytes.Cut(head, []byte("%PDF-"))
	return found && (len(bytes.TrimSpace(before)) == 0 || bytes.Contains(tail, []byte("startxref")))
}

// parseInProcess parses every format except PDF, without a worker process.
func (e *Extractor) parseInProcess(ctx context.Context, extension string, data []byte) (doc *Document, err error) {
	data, originalFormat, err := e.convertLegacyFormat(ctx, data) // has its own timeout
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, e.cfg.Timeout, e.newTimeoutError())
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil { // a parser panic on one file must not crash the server
			doc, err = nil, fmt.Errorf("extract: a parser panicked: %v", cause)
		}
	}()
	r := documentParser{ctx: ctx, extractor: e, lease: lease{budget: e.budget}}
	defer r.lease.releaseMemory()
	if doc, err = r.parseDocument(extension, data); err == nil {
		doc.Format = cmp.Or(originalFormat, doc.Format)
	}
	return doc, err
}

func (e *Extractor) newTimeoutError() error {
	return apperr.TooLarge.New("Reading the document took more than %s. Split it, or raise ROOST_PARSE_TIMEOUT.", e.cfg.Timeout)
}

func (e *Extractor) newMemoryLimitError() error {
	return apperr.TooLarge.New("Reading the document takes more than %d bytes of memory. Split it, or raise "+
		"ROOST_PARSE_MEMORY.", e.cfg.MaxMemory)
}

func (e *Extractor) newPageLimitError() error {
	return apperr.TooLarge.New("The document has more than %d pages or sections. Split it, or raise ROOST_MAX_PAGES.",
		e.cfg.MaxPages)
}

func (e *Extractor) newTextLimitError() error {
	return apperr.TooLarge.New("The document holds more than %d bytes of text. Split it, or raise "+
		"ROOST_MAX_UNPACKED_BYTES.", e.cfg.MaxUnpacked)
}
