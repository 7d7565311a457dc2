package table

import (
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// childEnvVar marks a process as a child that runs one query.
	childEnvVar = "ROOST_QUERY_WORKER"
	// exitOutOfMemory is the exit status of a child whose query exceeded Config.MaxMemory.
	exitOutOfMemory = 12

	maxValueBytes  = 16 << 20 // of one string or row; it bounds what the functions in Go allocate
	maxCellRunes   = 2000     // of one value in a result
	maxResultBytes = 1 << 20
)

type request struct {
	SQL       string
	Limits    Config
	Databases []requestDatabase
}

type requestDatabase struct {
	Image  []byte
	Tables []requestTable
}

type requestTable struct {
	Name    string
	Index   int // in its database
	Columns []Column
}

type reply struct {
	Columns     []string
	Rows        [][]replyValue
	IsTruncated bool
	ReadColumns map[string]map[string]bool // by table
	Error       string                     // why the query is invalid
}

type replyValue struct {
	Text   string
	Real   float64
	IsReal bool
}

// init serves the parent and exits, if an Engine started this process. SQLite's heap limit is global, so a query cannot
// share a process with the server's database. Serving from init skips the initialization of the rest of the program.
func init() {
	if os.Getenv(childEnvVar) == "" {
		return
	}
	err := serveRequest(context.Background())
	if sqliteErr, ok := errors.AsType[*sqlite.Error](err); ok && isOutOfMemory(sqliteErr.Code()) {
		os.Exit(exitOutOfMemory)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// isOutOfMemory includes the codes with which an in-memory database reports that it cannot grow.
func isOutOfMemory(code int) bool {
	return code == sqlite3.SQLITE_NOMEM || code == sqlite3.SQLITE_IOERR_NOMEM || code == sqlite3.SQLITE_FULL
}

func serveRequest(ctx context.Context) error {
	var req request
	if err := gob.NewDecoder(os.Stdin).Decode(&req); err != nil {
		return err
	}
	time.AfterFunc(2*req.Limits.Timeout, func() { os.Exit(1) }) // in case the parent has died

	// The heap limit needs memory statistics, which this build of SQLite disables by default.
	tls := libc.NewTLS()
	if code := sqlite3.Xsqlite3_config(tls, sqlite3.SQLITE_CONFIG_MEMSTATUS, libc.NewVaList(int32(1))); code != sqlite3.SQLITE_OK {
		return fmt.Errorf("enabling SQLite's memory statistics: code %d", code)
	}
	registerFunctions()
	const sharedName = "file:/query?vfs=memdb"
	conn, err := openConn(ctx, sharedName+"&_dqs=false&_pragma=temp_store(memory)&_pragma=query_only(true)")
	if err != nil {
		return err
	}
	for i := range req.Databases {
		if err := copyTables(ctx, &req.Databases[i], sharedName); err != nil {
			return err
		}
	}
	sqlite3.Xsqlite3_hard_heap_limit64(tls, req.Limits.MaxMemory)

	response := reply{ReadColumns: map[string]map[string]bool{}}
	isDenied := false
	if err := restrictConn(conn, func(table, column string) {
		if response.ReadColumns[table] == nil {
			response.ReadColumns[table] = map[string]bool{}
		}
		response.ReadColumns[table][column] = true
	}, func() { isDenied = true }, req); err != nil {
		return err
	}
	if err := readRows(ctx, conn, req.SQL, &response); err != nil {
		sqliteErr, isSQLite := errors.AsType[*sqlite.Error](err)
		switch {
		case isDenied:
			response.Error = newReadOnlyError().Error()
		case isSQLite && isOutOfMemory(sqliteErr.Code()):
			return err
		case isSQLite && sqliteErr.Code() == sqlite3.SQLITE_TOOBIG:
			response.Error = fmt.Sprintf("The query builds a value of more than %d bytes.", maxValueBytes)
		default:
			response.Error = regexp.MustCompile(`^SQL logic error: | \(\d+\)$`).ReplaceAllString(fmt.Sprintf("%.1000s", err), "")
		}
	}
	return gob.NewEncoder(os.Stdout).Encode(response)
}

// openConn opens a connection, which lasts until it is closed or the process exits.
func openConn(ctx context.Context, dataSourceName string) (*sql.Conn, error) {
	database, err := sql.Open("sqlite", dataSourceName)
	if err != nil {
		return nil, err
	}
	database.SetMaxIdleConns(0)
	return database.Conn(ctx)
}

// copyTables copies the tables of source into the database targetName, under their SQL names, and frees source.Image.
// Attaching the sources instead would limit a query to ten files.
func copyTables(ctx context.Context, source *requestDatabase, targetName string) error {
	conn, err := openConn(ctx, "file::memory:")
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Raw(func(driverConn any) error {
		return driverConn.(interface{ Deserialize([]byte) error }).Deserialize(source.Image)
	}); err != nil {
		return err
	}
	source.Image = nil
	statements := []string{"ATTACH '" + targetName + "' AS target", "PRAGMA target.journal_mode = OFF"}
	for _, t := range source.Tables {
		name := "target." + QuoteName(t.Name)
		statements = append(statements, formatCreateTable(name, t.Columns), "INSERT INTO "+name+" SELECT * FROM main."+getStoredName(t.Index))
	}
	_, err = conn.ExecContext(ctx, strings.Join(statements, ";"))
	return err
}

// restrictConn lets conn only read the tables of req. It calls onRead for each column that a statement reads, and onDenied
// for each other action.
func restrictConn(conn *sql.Conn, onRead func(table, column string), onDenied func(), req request) error {
	for id, limit := range map[int]int{sqlite3.SQLITE_LIMIT_ATTACHED: 0, sqlite3.SQLITE_LIMIT_LENGTH: maxValueBytes} {
		if _, err := sqlite.Limit(conn, id, limit); err != nil {
			return err
		}
	}
	tables := map[string]string{} // by lower-case name
	for _, database := range req.Databases {
		for _, t := range database.Tables {
			tables[strings.ToLower(t.Name)] = t.Name
		}
	}
	isAllowed := func(action sqlite.AuthorizerActionCode, first, second string) bool {
		switch action {
		case sqlite.AuthSelect, sqlite.AuthRecursive:
			return true
		case sqlite.AuthFunction:
			return second != "load_extension" && second != "fts3_tokenizer"
		case sqlite.AuthRead:
			name := strings.ToLower(first)
			if table, ok := tables[name]; ok {
				onRead(table, second)
				return true
			}
			// Counting the rows of a common table expression is reported as reading no column of it.
			isInternal := strings.HasPrefix(name, "sqlite_") || strings.HasPrefix(name, "pragma_") || name == "dbstat"
			return name == "json_each" || name == "json_tree" || second == "" && !isInternal
		}
		return false
	}
	return conn.Raw(func(driverConn any) error {
		return driverConn.(sqlite.AuthorizerRegisterer).RegisterAuthorizer(
			func(action sqlite.AuthorizerActionCode, first, second, _, _ string) sqlite.AuthorizerReturnCode {
				if isAllowed(action, first, second) {
					return sqlite.AuthorizerOK
				}
				onDenied()
				return sqlite.AuthorizerDeny
			})
	})
}

// readRows runs query, and adds its rows to response up to maxResultRows and maxResultBytes.
func readRows(ctx context.Context, conn *sql.Conn, query string, response *reply) error {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	if response.Columns, err = rows.Columns(); err != nil {
		return err
	}
	scanners := make([]any, len(response.Columns))
	for size := 0; rows.Next(); {
		if response.IsTruncated = len(response.Rows) == maxResultRows || size > maxResultBytes; response.IsTruncated {
			break
		}
		row := make([]replyValue, len(scanners))
		for i := range row {
			scanners[i] = &row[i]
		}
		if err := rows.Scan(scanners...); err != nil {
			return err
		}
		for _, v := range row {
			size += len(v.Text) + 8
		}
		response.Rows = append(response.Rows, row)
	}
	return rows.Err()
}

// Scan implements sql.Scanner.
func (v *replyValue) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		v.Text = "NULL"
	case float64:
		v.Real, v.IsReal = value, true
	case []byte:
		v.Text = fmt.Sprintf("[blob of %d bytes]", len(value))
	case string:
		if v.Text = fmt.Sprintf("%.*s", maxCellRunes, value); len(v.Text) < len(value) {
			v.Text += fmt.Sprintf("… [truncated; %d bytes in total]", len(value))
		}
		v.Text = strings.ToValidUTF8(strings.ReplaceAll(v.Text, "\x00", ""), "\uFFFD")
	default:
		v.Text = fmt.Sprint(value)
	}
	return nil
}

func (v *replyValue) formatText() string {
	if v.IsReal {
		return formatReal(v.Real)
	}
	return v.Text
}

// formatReal formats value with at most maxExactDigits, and without an exponent if that is practical.
func formatReal(value float64) string {
	if magnitude := math.Abs(value); magnitude != 0 && (magnitude < 1e-9 || magnitude >= 1e15) {
		return strconv.FormatFloat(value, 'g', maxExactDigits, 64)
	}
	return strconv.FormatFloat(roundToExactDigits(value)+0, 'f', -1, 64) // adding zero removes the sign of -0
}
