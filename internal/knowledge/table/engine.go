package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/text/unicode/norm"

	"roost/internal/platform/apperr"
	"roost/internal/platform/selfexec"
)

const (
	maxResultRows = 1000
	// maxConcurrentQueries bounds the child processes, and the databases that are built or loaded for them.
	maxConcurrentQueries = 4
)

// Config holds an Engine's limits. A zero field means its default.
type Config struct {
	Timeout   time.Duration // ROOST_QUERY_TIMEOUT: one query, excluding queue time and building databases; default 10 s
	MaxMemory int64         // ROOST_QUERY_MEMORY: the tables and the working memory of one query; default 512 MiB
}

// Engine runs queries. It is safe for concurrent use.
type Engine struct {
	cfg   Config
	slots *semaphore.Weighted
}

// NewEngine returns an Engine. It starts a process for each query, and holds no resource in between.
func NewEngine(cfg Config) *Engine {
	cfg.Timeout, cfg.MaxMemory = cmp.Or(cfg.Timeout, 10*time.Second), cmp.Or(cfg.MaxMemory, 512<<20)
	return &Engine{cfg: cfg, slots: semaphore.NewWeighted(maxConcurrentQueries)}
}

// Result is the result of a query.
type Result struct {
	Columns     []string
	Rows        [][]string // NULL is "NULL"
	IsTruncated bool       // the query has more rows
	Tables      []Table    // the tables of files that it read
	Warnings    []string   // of those tables and of the columns that it read, each as "subject: text"
}

// RunQuery runs the SELECT statement sql on the tables of catalog. It loads only the tables that sql names. An invalid
// query yields apperr.Invalid, and one that exceeds a limit apperr.TooLarge.
func (e *Engine) RunQuery(ctx context.Context, catalog Catalog, sql string) (Result, error) {
	sql = norm.NFC.String(sql) // as names and values are
	s, err := parseStatement(sql)
	if err != nil {
		return Result{}, err
	}
	var tables []Table
	for _, t := range catalog.Tables {
		if s.names[strings.ToLower(t.Name)] {
			tables = append(tables, t)
		}
	}
	if s.names[ColumnsTable] {
		tables = append(tables, catalog.buildColumnsTable())
	}
	if err := e.slots.Acquire(ctx, 1); err != nil {
		return Result{}, err
	}
	defer e.slots.Release(1)
	req, err := e.buildRequest(ctx, sql, tables)
	if err != nil {
		return Result{}, err
	}
	response, err := e.runChild(ctx, req)
	if err != nil {
		return Result{}, err
	}
	result := Result{Columns: response.Columns, IsTruncated: response.IsTruncated}
	var readColumns []Column
	for _, t := range tables {
		// SQLite does not report the columns of a USING or NATURAL join to the authorizer.
		names, isRead := response.ReadColumns[t.Name]
		if t.Name == ColumnsTable || !isRead && !s.hasAnyToken("using", "natural") {
			continue
		}
		if result.Tables = append(result.Tables, t); t.Warning != "" {
			result.Warnings = append(result.Warnings, QuoteName(t.Name)+": "+t.Warning)
		}
		for _, c := range t.Columns {
			if !names[c.Name] {
				continue
			}
			if readColumns = append(readColumns, c); c.Warning != "" {
				result.Warnings = append(result.Warnings, QuoteName(t.Name)+"."+QuoteName(c.Name)+": "+c.Warning)
			}
		}
	}
	if response.Error != "" {
		return Result{}, apperr.Invalid.New("%s", strings.Join(append([]string{explainError(response.Error, catalog, tables)}, result.Warnings...), "\n"))
	}
	if s.hasAnyToken("/") && e.discardsRemainder(ctx, req, response) {
		result.Warnings = append(result.Warnings, "division: dividing two integers discards the remainder. To keep it, multiply by 1.0 first.")
	}
	removeNoise := newNoiseFilter(s, readColumns)
	for _, values := range response.Rows {
		row := make([]string, len(values))
		for i, v := range values {
			v.Real = removeNoise(v.Real)
			row[i] = v.formatText()
		}
		result.Rows = append(result.Rows, row)
	}
	return result, nil
}

// discardsRemainder reports whether req, which yielded response, fails or yields other rows with real division. The
// operands' types are known only at run time, and a query may intend integer division, as in (month + 2) / 3.
func (e *Engine) discardsRemainder(ctx context.Context, req request, response reply) bool {
	req.SQL = tokenPattern().ReplaceAllStringFunc(req.SQL, func(token string) string {
		if token == "/" {
			return "* 1.0 /"
		}
		return token
	})
	exact, err := e.runChild(ctx, req)
	return err != nil || !slices.EqualFunc(response.Rows, exact.Rows, func(a, b []replyValue) bool {
		return slices.EqualFunc(a, b, func(a, b replyValue) bool { return a.formatText() == b.formatText() })
	})
}

// buildRequest loads the database of each file of tables, which are grouped by file.
func (e *Engine) buildRequest(ctx context.Context, sql string, tables []Table) (request, error) {
	req, totalBytes := request{SQL: sql, Limits: e.cfg}, int64(0)
	for i, t := range tables {
		if i == 0 || t.File != tables[i-1].File {
			image, err := t.File.LoadDatabase(ctx)
			if kind := apperr.KindOf(err); kind != "" {
				return req, kind.New("%s cannot be queried. %w", t.File.Name, err)
			} else if err != nil {
				return req, err
			}
			if totalBytes += int64(len(image)); totalBytes > e.cfg.MaxMemory {
				return req, e.newMemoryError()
			}
			req.Databases = append(req.Databases, requestDatabase{Image: image[:len(image)-crc32.Size]})
		}
		database := &req.Databases[len(req.Databases)-1]
		database.Tables = append(database.Tables, requestTable{Name: t.Name, Index: t.index, Columns: t.Columns})
	}
	return req, nil
}

// runChild runs req in a new process, which it kills at the timeout.
func (e *Engine) runChild(ctx context.Context, req request) (response reply, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.cfg.Timeout, apperr.TooLarge.New(
		"The query was stopped after %s (ROOST_QUERY_TIMEOUT). Check its joins and recursion, or simplify it.", e.cfg.Timeout))
	defer cancel()
	cmd, err := selfexec.NewCommand(ctx, "roost-query-worker")
	if err != nil {
		return response, err
	}
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{childEnvVar + "=1", "TZ=UTC"}, &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return response, err
	}
	if err := cmd.Start(); err != nil {
		return response, fmt.Errorf("starting the query process: %w", err)
	}
	err = errors.Join(gob.NewEncoder(stdin).Encode(req), cmd.Wait())
	switch {
	case ctx.Err() != nil:
		return response, context.Cause(ctx)
	case cmd.ProcessState.ExitCode() == exitOutOfMemory:
		return response, e.newMemoryError()
	case err != nil:
		return response, fmt.Errorf("the query process failed: %w: %.200s", err, stderr.String())
	}
	return response, gob.NewDecoder(&stdout).Decode(&response)
}

func (e *Engine) newMemoryError() error {
	return apperr.TooLarge.New("The query needs more than %d bytes of memory (ROOST_QUERY_MEMORY). Read fewer tables, "+
		"or filter the rows before sorting or joining them.", e.cfg.MaxMemory)
}

// explainError adds to SQLite's message the names that the query could have used. tables are those that it names.
func explainError(message string, catalog Catalog, tables []Table) string {
	const maxNames = 50
	var names []string
	switch {
	case strings.HasPrefix(message, "no such table"):
		for _, t := range catalog.Tables[:min(len(catalog.Tables), maxNames)] {
			names = append(names, QuoteName(t.Name))
		}
	case strings.HasPrefix(message, "no such column"):
		for _, t := range tables {
			for _, c := range t.Columns {
				names = append(names, QuoteName(c.Name))
			}
		}
	}
	if len(names) == 0 {
		return message
	}
	return fmt.Sprintf("%s\nThe names include %s. The table %s lists all of them.", message,
		strings.Join(names[:min(len(names), maxNames)], ", "), ColumnsTable)
}

// newNoiseFilter returns a function that removes the rounding error from a difference of columns, such as
// 1234567.89 - 1234567.80 = 0.0899999998. A quotient has no fixed number of decimal places, so it is left unchanged.
func newNoiseFilter(s statement, columns []Column) func(float64) float64 {
	scale, tolerance := 0, 0.0
	for _, c := range columns {
		scale, tolerance = max(scale, c.Scale), tolerance+c.Magnitude*1e-15
	}
	factor := math.Pow10(scale)
	isApplicable := scale <= maxScale && s.hasAnyToken("-", "+") && !s.hasAnyToken("/", "pow", "power", "exp")
	return func(value float64) float64 {
		if rounded := math.Round(value*factor) / factor; isApplicable && math.Abs(value-rounded) <= min(tolerance, 1e-3/factor) {
			return rounded
		}
		return value
	}
}
